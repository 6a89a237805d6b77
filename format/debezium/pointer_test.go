package debezium

import "testing"

func TestPointersOfStructuredEvents(t *testing.T) {
	const pointer = `{"claimCheckLocation":"file:///a"}`
	for value, want := range map[string]string{
		`{"id":"1","specversion":"1.0","datacontenttype":"application/avro","dataschema":"s","data_base64":"AA=="}`: `{"id":"1","specversion":"1.0","datacontenttype":"application/json","data":` + pointer + `}`,

		`{"error":"no topic","row":{"specversion":"1.0"}}`: pointer,
		`{"id":`: pointer,
		``:       pointer,
	} {
		if got := string(StructuredEvents{}.Pointer([]byte(value), "file:///a")); got != want {
			t.Errorf("%s gives %s, want %s", value, got, want)
		}
	}
}

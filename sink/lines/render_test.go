package lines

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/life"
)

func TestEveryLineIsJSON(t *testing.T) {
	m := &change.Messages{Topics: []string{"a", "b"}}
	key := func(text string) change.Range { return m.ExtendKeys(append(m.Keys, text...)) }
	value := func(text string) change.Range { return m.ExtendValues(append(m.Values, text...)) }
	m.Headers = []change.Header{{Name: `"`, Value: key("é")}, {Name: "bytes", Value: key("\xff")}, {Name: "none"}}
	m.List = []change.Message{
		{Topic: "t", Key: key("elm-7"), KeyForm: change.FormText, Value: value("two\nlines"), ValueForm: change.FormText, Headers: change.Range{End: 3}},
		{Topic: "t", Key: key("\xff"), KeyForm: change.FormText, Value: value("abc"), ValueForm: change.FormBinary},
		{Topic: "t", Key: key("[1]"), ValueForm: change.FormBinary},
		{Topic: "t", Value: value("1"), Partition: change.Partition{By: change.EveryPartition}},
		{Value: value("2"), Partition: change.Partition{By: change.EveryTopic}},
	}
	for layout, want := range map[Layout]string{
		Values: `"two\nlines"
{"base64":"YWJj"}
1
2
`,
		Records: `{"topic":"t","key":"elm-7","value":"two\nlines","headers":{"\"":"é","bytes":{"base64":"/w=="},"none":null}}
{"topic":"t","key":{"base64":"/w=="},"value":{"base64":"YWJj"},"headers":{}}
{"topic":"t","key":[1],"value":null,"headers":{}}
{"topic":"t","key":null,"value":1,"headers":{}}
{"topic":"a","key":null,"value":2,"headers":{}}
{"topic":"b","key":null,"value":2,"headers":{}}
`,
	} {
		written := make(chan string, 1)
		q := startQueue(life.New(), layout, func(lines []byte) (change.Mark, error) {
			written <- string(lines)
			return change.Mark{}, nil
		})
		if err := q.Write(t.Context(), change.Delivery{Messages: m, Ack: func(change.Mark) {}}); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(q.life.End)
		if got := <-written; got != want {
			t.Errorf("%s:\n%s", layout, got)
		}
	}
}

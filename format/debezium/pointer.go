package debezium

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// StructuredEvents is a Config whose values are CloudEvents in JSON. Their content-type header says so, also when a
// claim check takes a value's place.
type StructuredEvents struct{ Config }

// Pointer implements change.PointerFormat: the event, with the usual pointer as its data. A value that is no event,
// such as a dead letter, gets that pointer alone.
func (StructuredEvents) Pointer(value []byte, location string) []byte {
	pointer := append(jsonw.Name([]byte(`{"claimCheckLocation":`), location), '}')
	if len(value) == 0 || value[0] != '{' || !jsonw.Valid(value) {
		return pointer
	}
	event, isEvent := []byte{'{'}, false
	for name, member := range jsonw.Members(value) {
		switch string(name) {
		case `"data"`, `"data_base64"`, `"datacontenttype"`, `"dataschema"`:
			continue
		case `"specversion"`:
			isEvent = true
		}
		event = append(append(append(append(event, name...), ':'), member...), ',')
	}
	if !isEvent {
		return pointer
	}
	return slices.Concat(event, []byte(`"datacontenttype":"application/json","data":`), pointer, []byte("}"))
}

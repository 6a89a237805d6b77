package outbox

import (
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
)

// addCloudEvent makes the value the data of an event that has the row's id and type, and a change's other attributes.
func (e *encoder) addCloudEvent(m *change.Message, row *change.Row) (err error) {
	columns := e.event.columns
	writer, next := e.describer.Describe(e.batch, row)
	event := *next
	event.ID, event.Type, event.TraceParent = e.textOf(&columns[idColumn]), e.textOf(&columns[typeColumn]), e.event.trace[0]
	switch payload := &columns[payloadColumn]; {
	case payload.kind == null && !e.wrapped:
	case payload.kind == binary && !e.wrapped:
		event.Data, event.DataForm = payload.data, change.FormBinary
	default:
		if e.data, event.DataForm, err = e.appendValue(e.data[:0]); err != nil {
			return err
		}
		if event.Data = e.data; e.data == nil {
			event.Data = []byte{}
		}
	}
	if err := writer.Write(e.out, m, &event); err != nil {
		return fmt.Errorf("%w: name other columns with --with %s and %s", err, namingOptions[idColumn], namingOptions[typeColumn])
	}
	m.Value = orEmpty(m.Value, &columns[payloadColumn])
	return nil
}

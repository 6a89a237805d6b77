package formattest

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/internal/avrotest"
)

// NewRegistry returns an empty schema registry, and a client of it for a format under test.
func NewRegistry(t testing.TB) (*avrotest.Registry, *avro.Registry) {
	t.Helper()
	server := avrotest.NewRegistry(t)
	client, err := avro.NewRegistry(avro.RegistryConfig{URLs: server.URL()})
	if err != nil {
		t.Fatal(err)
	}
	return server, client
}

// Encode returns the messages of a batch.
func Encode(t testing.TB, format change.Format, b *change.Batch) *change.Messages {
	t.Helper()
	out := new(change.Messages)
	if err := format.NewEncoder(Server, false).Encode(b, out); err != nil || len(out.List) == 0 {
		t.Fatalf("%d messages: %v", len(out.List), err)
	}
	return out
}

// Package avrotest gives tests a schema registry, and reads Avro back with a library that the product does not use.
package avrotest

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// Registry is an in-memory one with Confluent's API. It also takes schemas as Apicurio's converter sends them.
type Registry struct {
	*srfake.Registry
	t testing.TB
}

// Apicurio is the subject of all its schemas, since that converter sends one that several topics share only once.
const Apicurio = "apicurio"

// NewRegistry returns one that lasts as long as the test.
func NewRegistry(t testing.TB, options ...srfake.Option) *Registry {
	r := &Registry{srfake.New(options...), t}
	t.Cleanup(r.Close)
	r.Intercept(r.serveApicurio)
	return r
}

func (r *Registry) serveApicurio(w http.ResponseWriter, request *http.Request) bool {
	subject := request.Header.Get("X-Registry-ArtifactId")
	if subject == "" {
		return false
	}
	schema, _ := io.ReadAll(request.Body)
	id, _, err := r.RegisterSchema(Apicurio, sr.Schema{Schema: string(schema)})
	if err != nil {
		r.t.Errorf("register %s: %v", subject, err)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"id":%q,"version":"1","globalId":%d,"contentId":%[2]d}`, subject, id)
	return true
}

// Versions returns a subject's schemas, the oldest first.
func (r *Registry) Versions(subject string) (schemas []string) {
	for {
		found, exists := r.GetSchema(subject, len(schemas)+1)
		if !exists {
			return schemas
		}
		schemas = append(schemas, found.Schema.Schema)
	}
}

// Schema returns that of a key or value, which must be registered under the subject.
func (r *Registry) Schema(subject string, framed []byte) string {
	r.t.Helper()
	for version := 1; len(framed) >= 5 && framed[0] == 0; version++ {
		found, exists := r.GetSchema(subject, version)
		if !exists {
			break
		} else if found.ID == int(binary.BigEndian.Uint32(framed[1:])) {
			return found.Schema.Schema
		}
	}
	r.t.Fatalf("%s has no schema for %q", subject, framed)
	return ""
}

// Decode returns a key or value as Kafka Connect's JSON has it: without unions, and with the base types of logical ones.
func (r *Registry) Decode(subject string, framed []byte) map[string]any {
	r.t.Helper()
	schema, err := avro.ParseWithCache(r.Schema(subject, framed), "", new(avro.SchemaCache))
	if err != nil {
		r.t.Fatalf("%s: %v", subject, err)
	}
	reader := avro.NewReader(nil, 0, avro.WithReaderConfig(avro.Config{MaxByteSliceSize: -1}.Freeze())).Reset(framed[5:])
	value := reader.ReadNext(schema)
	if err := reader.Error; err != nil {
		r.t.Fatalf("%s: %v in %q", subject, err, framed)
	}
	if reader.Peek(); reader.Error == nil {
		r.t.Fatalf("%s: bytes are left over in %q", subject, framed)
	}
	return plain(schema, value).(map[string]any)
}

// JSON is Decode's result as text, with its members sorted.
func (r *Registry) JSON(subject string, framed []byte) string {
	r.t.Helper()
	text, err := json.Marshal(r.Decode(subject, framed))
	if err != nil {
		r.t.Fatal(err)
	}
	return string(text)
}

func plain(schema avro.Schema, value any) any {
	switch s := schema.(type) {
	case *avro.RefSchema:
		return plain(s.Schema(), value)
	case *avro.UnionSchema:
		branches, _ := value.(map[string]any)
		for name, value := range branches {
			branch, _ := s.Types().Get(name)
			return plain(branch, value)
		}
		return nil
	case *avro.RecordSchema:
		members := value.(map[string]any)
		for _, f := range s.Fields() {
			members[f.Name()] = plain(f.Type(), members[f.Name()])
		}
		if s.Name() == "MapEntry" {
			return []any{members["key"], members["value"]}
		}
	case *avro.MapSchema:
		for key, member := range value.(map[string]any) {
			value.(map[string]any)[key] = plain(s.Values(), member)
		}
	case *avro.ArraySchema:
		for i, item := range value.([]any) {
			value.([]any)[i] = plain(s.Items(), item)
		}
	case *avro.PrimitiveSchema:
		return base(s.Logical(), value)
	}
	return value
}

func base(logical avro.LogicalSchema, value any) any {
	switch v := value.(type) {
	case float32, float64:
		if text := fmt.Sprint(v); strings.ContainsAny(text, "IN") {
			return strings.NewReplacer("+Inf", "Infinity", "-Inf", "-Infinity").Replace(text)
		}
	case time.Time:
		return map[avro.LogicalType]int64{avro.Date: v.Unix() / 86400, avro.TimestampMillis: v.UnixMilli(), avro.TimestampMicros: v.UnixMicro()}[logical.Type()]
	case time.Duration:
		return map[avro.LogicalType]int64{avro.TimeMillis: v.Milliseconds(), avro.TimeMicros: v.Microseconds()}[logical.Type()]
	case *big.Rat:
		return Decimal(v.FloatString(logical.(*avro.DecimalLogicalSchema).Scale()))
	}
	return value
}

// Decimal is a decimal's digits, with as many after the point as its scale says.
type Decimal string

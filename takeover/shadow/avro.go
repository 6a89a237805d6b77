package shadow

import (
	"context"
	"encoding/binary"
	"slices"

	kafkaenvelope "github.com/tailrace-cdc/tailrace/source/kafka/envelope"
)

// Avro says which parts of both sides' messages are Avro.
type Avro struct {
	Keys, Values bool
	// SchemaByID knows the ids of both sides, which differ since Tailrace registers nothing.
	SchemaByID func(ctx context.Context, id int) (string, error)
}

// avroReader rewrites one side's Avro as JSON, with the schema's text in the place of its id.
type avroReader struct {
	Avro
	unframe func(dst, data []byte) ([]byte, error)
	schemas map[int]string
}

func newAvroReader(ctx context.Context, a Avro) *avroReader {
	r := &avroReader{Avro: a, schemas: map[int]string{}}
	r.unframe = kafkaenvelope.NewUnframer(ctx, func(_ context.Context, id int) (string, error) { return r.schemas[id], nil })
	return r
}

func (r *avroReader) rewrite(ctx context.Context, m *message) (err error) {
	if r.Keys {
		m.framedKey = m.key
		m.key, err = r.asJSON(ctx, m.key)
	}
	if r.Values && err == nil {
		m.value, err = r.asJSON(ctx, m.value)
	}
	return err
}

// asJSON leaves what is not Avro as it is, to be reported as a difference.
func (r *avroReader) asJSON(ctx context.Context, data []byte) (_ []byte, err error) {
	if len(data) < 5 || data[0] != 0 {
		return data, nil
	}
	id := int(binary.BigEndian.Uint32(data[1:]))
	if r.schemas[id] == "" {
		if r.schemas[id], err = r.SchemaByID(ctx, id); err != nil {
			return nil, err
		}
	}
	if payload, unfit := r.unframe(nil, data); unfit == nil {
		data = slices.Concat([]byte(`{"schema":`), []byte(r.schemas[id]), []byte(`,"payload":`), payload, []byte("}"))
	}
	return data, nil
}

package avro

import (
	"encoding/base64"
	"encoding/binary"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// Coder writes Avro for one encoder.
type Coder struct {
	Registry *Registry
	// Batch is the one that is being encoded.
	Batch *change.Batch

	json, unquoted []byte
}

// Subject is the schema of a topic's keys or values. It is registered when it is first used.
type Subject struct {
	Name string
	Type Type
	// ID is 0 until then.
	ID int
}

// KeyOf names its subject as Confluent's TopicNameStrategy does.
func KeyOf(topic string, t Type) *Subject { return &Subject{Name: topic + "-key", Type: t} }

// ValueOf is KeyOf for values.
func ValueOf(topic string, t Type) *Subject { return &Subject{Name: topic + "-value", Type: t} }

// Form is that of the subject's keys or values. What has no subject is JSON.
func (s *Subject) Form() change.Form {
	if s == nil {
		return change.FormJSON
	}
	return change.FormBinary
}

// AppendFrame starts a key or value: a zero, and the schema's id.
func (c *Coder) AppendFrame(dst []byte, s *Subject) (_ []byte, err error) {
	if s.ID == 0 {
		s.ID, err = c.Registry.register(c.Batch, s)
	}
	return binary.BigEndian.AppendUint32(append(dst, 0), uint32(s.ID)), err
}

// Replace turns the JSON in dst[start:] into a whole key or value.
func (c *Coder) Replace(dst []byte, start int, s *Subject) ([]byte, error) {
	c.json = append(c.json[:0], dst[start:]...)
	dst, err := c.AppendFrame(dst[:start], s)
	switch {
	case err != nil:
		return dst, err
	case s.Type.Kind == Bytes && s.Type.Union == NotNull: // Confluent's serializers give these no length
		return base64.StdEncoding.AppendDecode(dst, jsonw.Unquote(&c.unquoted, c.json))
	}
	return c.AppendJSON(dst, &s.Type, c.json)
}

// AppendKey appends a whole key. The subject is a record of the fields.
func (c *Coder) AppendKey(dst []byte, s *Subject, fields connect.Fields, image []change.Value) ([]byte, error) {
	dst, err := c.AppendFrame(dst, s)
	for i := 0; i < len(fields) && err == nil; i++ {
		f, t, done := &fields[i], &s.Type.Fields[i].Type, false
		if dst, done = c.appendUnaltered(dst, t, f.Column.Type, image[f.Index]); done {
			continue
		}
		if c.json, err = f.AppendKeyValue(c.json[:0], c.Batch, image); err == nil {
			dst, err = c.appendWritten(dst, t, f)
		}
	}
	return dst, err
}

// AppendImages appends an old image and a new one, or null for one that is absent, and sets their notes.
// The type is a record of the fields.
func (c *Coder) AppendImages(dst []byte, t *Type, fields connect.Fields, before, after []change.Value, notes *connect.Notes) ([]byte, error) {
	dst, err := c.appendImage(dst, t, fields, before, false, &notes.Before)
	if err != nil {
		return dst, err
	}
	return c.AppendAfter(dst, t, fields, after, notes)
}

// AppendAfter appends only the new image.
func (c *Coder) AppendAfter(dst []byte, t *Type, fields connect.Fields, image []change.Value, notes *connect.Notes) ([]byte, error) {
	return c.appendImage(dst, t, fields, image, true, &notes.After)
}

func (c *Coder) appendImage(dst []byte, record *Type, fields connect.Fields, image []change.Value, isNew bool, noted *connect.Names) (_ []byte, err error) {
	if *noted = (*noted)[:0]; image == nil {
		return record.Union.AppendNull(dst), nil
	}
	dst = record.Union.AppendBranch(dst)
	for i := 0; i < len(fields) && err == nil; i++ {
		f, t, done := &fields[i], &record.Fields[i].Type, false
		if dst, done = c.appendUnaltered(dst, t, f.Column.Type, image[f.Index]); done {
			continue
		}
		if c.json, err = f.AppendValue(c.json[:0], c.Batch, image[f.Index], isNew, noted); err == nil {
			dst, err = c.appendWritten(dst, t, f)
		}
	}
	return dst, err
}

// appendUnaltered writes a value that needs no conversion, and reports whether this is one.
func (c *Coder) appendUnaltered(dst []byte, t *Type, of change.Type, v change.Value) ([]byte, bool) {
	switch {
	case v.Kind == change.Null && t.Union != NotNull:
		return t.Union.AppendNull(dst), true
	case v.Kind == change.Scalar && of == change.Int && (t.Kind == Long || t.Kind == Int && v.Int() == int64(int32(v.Int()))):
		return AppendLong(t.Union.AppendBranch(dst), v.Int()), true
	case v.Kind == change.Span && (of == change.Bytes && t.Kind == Bytes || of == change.Text && t.Kind == String && utf8.Valid(c.Batch.Bytes(v))):
		return AppendBytes(t.Union.AppendBranch(dst), c.Batch.Bytes(v)), true
	}
	return dst, false
}

func (c *Coder) appendWritten(dst []byte, t *Type, f *connect.Field) ([]byte, error) {
	dst, err := c.AppendJSON(dst, t, c.json)
	if err != nil {
		return dst, f.Wrap(err)
	}
	return dst, nil
}

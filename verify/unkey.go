package verify

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"math/big"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// remove gives a row whose key the format writes just as the topic has it. For a key that no row gives, such as one
// from before the table's key was changed, there is only a tombstone.
func (m *messages) remove(d *Difference, b *change.Batch, out *change.Messages) bool {
	t, p := d.Table, d.Table.messages
	if found := m.unkey(t, d.key); found != nil {
		image, values := b.NewImage(len(found))
		for i, v := range found {
			if values[i] = v; v.Kind == change.Span {
				values[i] = b.Add(m.batch.Bytes(v))
			}
		}
		b.Rows = append(b.Rows, change.Row{Table: t.Table, View: t.View, Op: change.Delete, Before: image})
		return true
	}
	if p.envelope == canal || p.sharesTopic {
		return false
	}
	key := d.key
	if jsonw.Valid(key) && isObject(key) {
		key = slices.Concat(p.keyLead, key, p.keyTail)
	}
	out.List = append(out.List, change.Message{
		Topic: p.topic, Key: out.ExtendKeys(append(out.Keys, key...)), Partition: change.Partition{By: change.ByNumber, N: uint64(d.partition)},
	})
	return true
}

// unkey returns an image in m.batch that has only a key. It tries each value that a column's text could stand for, and
// lets the encoder say which is right, so it knows nothing of the format's options.
func (m *messages) unkey(t *Table, key []byte) []change.Value {
	m.batch.Reset()
	wanted := keyTexts(t, key)
	if wanted == nil {
		return nil
	}
	choices := make([][]change.Value, len(wanted))
	for i, column := range t.Table.Key {
		choices[i] = readings(&m.batch, &t.Table.Columns[column], wanted[i])
	}
	image, values := m.batch.NewImage(len(t.Table.Columns))
	for {
		for i, column := range t.Table.Key {
			if len(choices[i]) == 0 {
				return nil
			}
			values[column] = choices[i][0]
		}
		message, _ := m.encodeOne(t, change.Delete, image)
		if message == nil { // the format needs more of the old row than its key
			return nil
		}
		var written []byte
		m.ours.use = func(f fact) error {
			identity, _ := f.split()
			written = identity[tableIDSize:]
			return nil
		}
		r := change.Record{Key: m.out.Key(message.Key), Value: m.out.Value(message.Value)}
		ev := m.ours.parse(t, &r)
		if _ = m.ours.take(t, &r, &ev); bytes.Equal(written, key) {
			return values
		}
		wrong := false
		for i, text := range keyTexts(t, written) {
			if !bytes.Equal(text, wanted[i]) {
				choices[i], wrong = choices[i][1:], true
			}
		}
		if !wrong {
			return nil
		}
	}
}

// keyTexts returns the JSON of each of the key's columns, or nil if it has others.
func keyTexts(t *Table, key []byte) (texts [][]byte) {
	for m := membersOf(key); m.next(); {
		texts = append(texts, m.value)
	}
	if len(texts) != len(t.Table.Key) {
		return nil
	}
	for i, column := range t.Table.Key { // some formats sort them
		if text := valueOf(key, string(jsonw.Name(nil, t.Table.Columns[column].Name))); text != nil {
			texts[i] = text
		}
	}
	return texts
}

// readings returns the values that some format writes as this JSON.
func readings(b *change.Batch, c *change.Column, value []byte) (values []change.Value) {
	if jsonw.IsNull(value) {
		return []change.Value{{Kind: change.Null}}
	}
	text := jsonw.Unquote(new([]byte), value)
	parse := func(text []byte) {
		if v, ok := c.Parser()(b, text); ok {
			values = append(values, v)
		}
	}
	n, notNumber := strconv.ParseInt(string(text), 10, 64)
	switch c.Type {
	case change.Bool, change.Int, change.Uint:
		if parse(text); notNumber == nil {
			values = append(values, change.IntValue(n))
		}
		values = append(values, change.IntValue(0), change.IntValue(1))
	case change.Date, change.Time, change.Timestamp, change.TimestampTZ:
		if notNumber == nil {
			return []change.Value{change.IntValue(n), change.IntValue(n * 1000), change.IntValue(n / 1000), change.IntValue(n / 86_400_000)}
		}
		parse(bytes.Replace(bytes.TrimSuffix(text, []byte("Z")), []byte("T"), []byte(" "), 1))
	case change.Bytes:
		for _, decode := range []func(string) ([]byte, error){base64.StdEncoding.DecodeString, base64.URLEncoding.DecodeString, hex.DecodeString, latin1} {
			if data, err := decode(string(text)); err == nil {
				values = append(values, b.Add(data))
			}
		}
		parse(text)
	case change.Decimal:
		scale := c.Scale
		if isObject(value) {
			scale, _ = strconv.Atoi(string(valueOf(value, `"scale"`)))
			text = jsonw.Unquote(new([]byte), valueOf(value, `"value"`))
		}
		if parse(text); value[0] == '"' || isObject(value) {
			parse(unscale(text, scale))
		}
	case change.Enum:
		if parse(text); notNumber == nil && n >= 1 && n <= int64(len(c.Labels)) {
			parse([]byte(c.Labels[n-1]))
		}
	default:
		parse(text)
	}
	return values
}

func latin1(text string) (data []byte, _ error) {
	for _, r := range text {
		data = append(data, byte(r))
	}
	return data, nil
}

// unscale returns the literal of a two's complement in base 64, or nil.
func unscale(text []byte, scale int) []byte {
	data, err := base64.StdEncoding.DecodeString(string(text))
	if err != nil || len(data) == 0 || scale < 0 || scale > 1<<14 {
		return nil
	}
	n := new(big.Int).SetBytes(data)
	if data[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return []byte(new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(scale))
}

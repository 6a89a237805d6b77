package mysql

import (
	"errors"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// loggedValue is a column, its type's code and metadata in a table map, a value's bytes in a row, and that value's text.
type loggedValue struct{ sqlType, charset, logged, stored, text string }

const deflated = "\x89\xc8\x4b\x4c\x1c\x1e\x00\x00" // 200 times the letter a

var loggedValues = []loggedValue{
	{"mediumint unsigned", "", "\x09", "\xff\xff\xff", "16777215"},
	{"float", "", "\x04\x04", "\x00\x00\xc0\x3f", "1.5"},
	{"decimal(20,2)", "", "\xf6\x14\x02", "\x80\x00\x00\x00\x00\x00\x00\x0c\x22", "12.34"},
	{"bit(9)", "", "\x10\x01\x01", "\x01\x02", "100000010"},
	{"enum('a','b')", "latin1", "\xfe\xf7\x01", "\x02", "b"},
	{"set('a','b','c')", "latin1", "\xfe\xf8\x01", "\x05", "a,c"},
	{"char(2)", "utf16", "\xfe\xfe\x08", "\x02\x00\xe9", "é"},
	{"varchar(9)", "gbk", "\x0f\x12\x00", "\x03a\xb1\xed", "a表"},
	{"binary(3)", "", "\xfe\xfe\x03", "\x01a", `\x610000`},
	{"point", "", "\xff\x04", "\x05\x00\x00\x00\x00\x00\x00\x00\x01", "\x00\x00\x00\x00\x01"},
	{"vector(2)", "", "\xf2\x04", "\x04\x00\x00\x00\x00\x00\x80\x3f", "\x00\x00\x80\x3f"},
	{"json", "", "\xf5\x04", "\x0d\x00\x00\x00" + smallObject, `{"a":1}`},
	{"json", "utf8mb4", "\xfc\x04", "\x03\x00\x00\x00[1]", "[1]"},
	{"uuid", "", "\xfe\xfe\x10", "\x01\xab", "ab000000-0000-0000-0000-000000000000"},
	{"inet4", "", "\xfe\xfe\x04", "\x02\x01\x02", "1.2.0.0"},
	{"inet6", "", "\xfe\xfe\x10", "\x02\x00\x01", "1::"},
	{"text", "latin1", "\x8c\x02", "\x08\x00" + deflated, strings.Repeat("a", 200)},
	{"year", "", "\x0d", "\x65", "2001"},
	{"date", "", "\x0a", "\x22\xc8\x0f", "2020-01-02"},
	{"timestamp(3)", "", "\x11\x03", "\x5e\x0d\x5d\xa5\x13\x88", "2020-01-02 03:04:05.5"},
	{"time", "", "\x0b", "\x25\xd8\xff", "-01:02:03"},
	{"time(3)", "", "\x0b", "\x00\xb3\xce\xd4\x94", "-01:02:03.5"},
	{"datetime", "", "\x0c", "\x45\xec\xe7\x33\x5f\x12\x00\x00", "2020-01-02 03:04:05"},
	{"datetime(3)", "", "\x0c", "\x00\x42\x09\x0a\x66\xc2\x7c", "2020-01-02 03:04:05.5"},
	{"timestamp", "", "\x07", "\xa5\x5d\x0d\x5e", "2020-01-02 03:04:05"},
	{"timestamp(3)", "", "\x07", "\x5e\x0d\x5d\xa5\x01\xf4", "2020-01-02 03:04:05.5"},
	{"unheard_of(7)", "", "\x0f\x07\x00", "\x01\xff", `\xff`},
	{"unheard_of", "latin1", "\xfc\x02", "\x01\x00\xe9", "é"},
}

// description is the body of a table map of d.t, which has only this column.
func (v loggedValue) description() []byte {
	return []byte("\x01d\x00\x01t\x00\x01" + v.logged[:1] + string([]byte{byte(len(v.logged) - 1)}) + v.logged[1:] + "\x00")
}

func (v loggedValue) decoder(t testing.TB) *decoder {
	d := newTestLog(t).decoder
	d.known.Put(&schema.Table{Database: "d", Name: "t", Columns: []schema.Column{{Name: "c", Type: v.sqlType, Charset: v.charset}}})
	return d
}

func (v loggedValue) tableMap(t testing.TB) *tableMap {
	m, err := v.decoder(t).parseTableMap(&wire.Reader{Rest: v.description()})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestEveryTypeIsReadWithoutAllocating(t *testing.T) {
	for _, v := range loggedValues {
		var b change.Batch
		var got change.Value
		var err error
		m, stored, r := v.tableMap(t), []byte(v.stored), new(wire.Reader)
		allocations := testing.AllocsPerRun(100, func() {
			b.Reset()
			r.Rest = stored
			got, err = m.readers[0](&b, r)
		})
		want, parseErr := b.Add([]byte(v.text)), error(nil)
		if c := &m.table.Columns[0]; c.Type != change.Geometry && c.Type != change.Vector {
			want, parseErr = b.Parse(c, []byte(v.text))
		}
		if err != nil || parseErr != nil || !b.Equal(got, want) || r.Failed || len(r.Rest) > 0 || allocations > 0 {
			t.Errorf("%s gives %v in %q with %v allocations, not %q: %v", v.sqlType, got, b.Data, allocations, v.text, errors.Join(err, parseErr))
		}
	}
}

func TestTableMapIsReusedUnderANewIDUntilItsTableChanges(t *testing.T) {
	v := loggedValues[0]
	d, description, r := v.decoder(t), v.description(), new(wire.Reader)
	parse := func() (*tableMap, error) {
		r.Rest = description
		return d.parseTableMap(r)
	}
	if allocations := testing.AllocsPerRun(10, func() { d.tables.forget(); _, _ = parse() }); allocations > 0 {
		t.Errorf("the same bytes cost %v allocations", allocations)
	}
	d.known.Put(&schema.Table{Database: "d", Name: "t", Columns: []schema.Column{{Name: "c", Type: "date"}}})
	d.changed(change.TableName{Schema: "d", Name: "t"})
	_, err := parse()
	if mismatch, ok := errors.AsType[*mismatchError](err); !ok || mismatch.table.String() != "d.t" {
		t.Errorf("under another schema they give %v", err)
	}
}

func TestCompressedValueIsHeldToItsDeclaredSize(t *testing.T) {
	for name, stored := range map[string]string{
		"more than the column holds": "\x8b\x01\x00\x00" + strings.Repeat("a", 100),
		"more than deflate can give": "\x8a\xff\xff\x03\x00",
		"less than it inflates to":   "\x89\xc7" + deflated[2:],
		"more than it inflates to":   "\x89\xc9" + deflated[2:],
		"a wrong checksum":           "\x81\xc8\x78\x9c" + deflated[2:] + "\x00\x00\x00\x01",
		"another method":             "\x99" + deflated[1:],
	} {
		if plain, err := appendDecompressed(nil, []byte(stored), 1<<16-1); !errors.Is(err, errMalformed) || cap(plain) > 1000 {
			t.Errorf("%s gives %d bytes and %v", name, cap(plain), err)
		}
	}
}

func TestDefaultsAreTextThatTheColumnParses(t *testing.T) {
	for _, c := range []struct{ sqlType, charset, shown, want string }{
		{"bit(5)", "", "b'101'", "101"},
		{"varbinary(2)", "", "0xFF00", `\xff00`},
		{"varbinary(2)", "", "", `\x`},
		{"varchar(4)", "latin1", "0x41", "0x41"},
		{"enum('a','é')", "", "0xC3A9", "é"},
		{"decimal(30,2) unsigned zerofill", "", "0000.50", "0.50"},
		{"year(2)", "", "69", "2069"},
	} {
		column, _ := columnOf(schema.Column{Type: c.sqlType, Charset: c.charset, Default: &c.shown})
		if _, err := new(change.Batch).Parse(&column, []byte(*column.Default)); err != nil || *column.Default != c.want {
			t.Errorf("%s %s gives %s, %v", c.sqlType, c.shown, *column.Default, err)
		}
	}
}

func FuzzValues(f *testing.F) {
	var decoders []*decoder
	for i, v := range loggedValues {
		decoders = append(decoders, v.decoder(f))
		f.Add(uint8(i), v.description()[6:], []byte(v.stored))
		f.Add(uint8(i), append(v.description()[6:], "\x01\x01\x80\x02\x01\x08\x04\x02\x01c\x06\x05\x02\x01a\x01b\x0b\x01\x08"...), []byte(v.stored))
	}
	f.Fuzz(func(t *testing.T, which uint8, columns, stored []byte) {
		m, err := decoders[int(which)%len(decoders)].parseTableMap(&wire.Reader{Rest: append([]byte("\x01d\x00\x01t\x00"), columns...)})
		if err != nil {
			return
		}
		var b change.Batch
		if _, _ = m.readers[0](&b, &wire.Reader{Rest: stored}); len(b.Data) > 4*maxDeflateRatio*len(stored)+1024 {
			t.Errorf("%d bytes give %d", len(stored), len(b.Data))
		}
	})
}

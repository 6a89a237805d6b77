package mysql

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/internal/wire"
	"github.com/tailrace-cdc/tailrace/source/mysql/charset"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// paging is the order in which a table is read: that of its key's index. It is empty for a table that has none.
//
// A change.Key holds each part's cell of a binary row, after its length. Only a chunk's bounds become SQL.
type paging []keyPart

type keyPart struct {
	schema.KeyPart
	*change.Column
	charset *charset.Charset
}

func newPaging(t *capturedTable, layout schema.Layout) (p paging) {
	for i, part := range layout.Parts {
		place := t.table.Key[i]
		k := keyPart{part, &t.table.Columns[place], t.charsetOf(place)}
		if !k.isText() {
			k.Collation = ""
		}
		if p = append(p, k); !k.canSeek() {
			return nil
		}
	}
	return p
}

// mostSetLabels bounds the values of a set that a condition lists.
const mostSetLabels = 12

// plainCollations give each character one weight. A character set stands for its default.
var plainCollations = strings.Fields(`utf8mb4_bin utf8mb4_0900_bin utf8mb4_general_ci utf8mb3 utf8mb3_bin utf8mb3_general_ci utf8_bin utf8_general_ci
	latin1 latin1_bin latin1_swedish_ci latin1_general_ci latin1_general_cs ascii ascii_bin ascii_general_ci`)

// canSeek reports whether the index finds exactly the values in a range. One on a prefix does not where a collation has
// expansions: it has ßa after ss, and so a seek past ßa misses ssz.
func (k *keyPart) canSeek() bool {
	switch {
	case k.Type == change.Set:
		return len(k.Labels) <= mostSetLabels
	case k.Prefixed && k.isText():
		return slices.Contains(plainCollations, cmp.Or(k.Collation, k.charset.Name))
	}
	return k.Type != change.Geometry && k.Type != change.Vector && !isShortYear(k.Column)
}

func (k *keyPart) isText() bool {
	return (k.Type == change.Text || k.Type == change.JSON) && !typeOf(k.SQLType).isFixedBinary()
}

func (t *capturedTable) charsetOf(column int) *charset.Charset {
	c := &t.schema.Columns[column]
	return typeOf(c.Type).charsetOf(c.Charset)
}

// String names the order. It is stored, so a change to it makes copies start again.
func (p paging) String() string {
	words := make([]string, len(p))
	for i, part := range p {
		t := typeOf(part.SQLType)
		words[i] = fmt.Sprintf("%s %s unsigned=%t %d/%d %q %s %s descending=%t", sqlliteral.MySQLName(part.Name), t.name, t.kind == change.Uint,
			part.Precision+part.Length, part.Scale, part.Labels, part.charset.Name, part.Collation, part.Descending)
	}
	return strings.Join(words, ", ")
}

// needsSort reports whether the index holds only the start of some column, so that the server will not take its order.
func (p paging) needsSort() bool {
	return slices.ContainsFunc(p, func(k keyPart) bool { return k.Prefixed })
}

// isNumbered reports whether the part is in the order of a number that its value does not show.
func (k *keyPart) isNumbered() bool { return k.Labels != nil || k.Type == change.BitString }

func (k *keyPart) expression() string {
	if k.isNumbered() {
		return "cast(" + sqlliteral.MySQLName(k.Name) + " + 0 as unsigned)"
	}
	return sqlliteral.MySQLName(k.Name)
}

func (p paging) selectList() string {
	list := make([]string, len(p))
	for i := range p {
		list[i] = p[i].expression()
	}
	return strings.Join(list, ", ")
}

func (p paging) orderBy(backwards bool) string {
	list := make([]string, len(p))
	for i, part := range p {
		if list[i] = sqlliteral.MySQLName(part.Name); part.Descending != backwards {
			list[i] += " desc"
		}
	}
	return " order by " + strings.Join(list, ", ")
}

const keyLengthSize = 4

func appendKeyCell(key, cell []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(key, uint32(len(cell))), cell...)
}

// number returns a key that is one rising integer, with its order kept, and reports false for any other.
func (p paging) number(key change.Key) (uint64, bool) {
	if len(p) != 1 || p[0].Descending || p[0].Type != change.Int && p[0].Type != change.Uint || len(key) <= keyLengthSize {
		return 0, false
	}
	return littleEndian(key[keyLengthSize:]) ^ p.signBit(key), true
}

// withNumber undoes number, for a key of the same size as another.
func (p paging) withNumber(like change.Key, n uint64) change.Key {
	return binary.LittleEndian.AppendUint64(slices.Clone(like[:keyLengthSize]), n^p.signBit(like))[:len(like)]
}

func (p paging) signBit(key change.Key) uint64 {
	if p[0].Type == change.Uint {
		return 0
	}
	return 1 << (8*(len(key)-keyLengthSize) - 1)
}

// within returns the condition for a range. It spells a comparison of several columns out, since MariaDB, and at times
// MySQL, would not seek to (a, b) > (1, 2).
func (p paging) within(r change.KeyRange) string {
	var bounds []string
	if len(r.After) > 0 {
		bounds = append(bounds, p.beyond(&wire.Reader{Rest: r.After}, true))
	}
	if len(r.UpTo) > 0 {
		bounds = append(bounds, p.beyond(&wire.Reader{Rest: r.UpTo}, false))
	}
	return cmp.Or(strings.Join(bounds, " and "), "true")
}

// beyond selects the keys after one, or else those up to it.
func (p paging) beyond(key *wire.Reader, after bool) string {
	k, cell := &p[0], key.Take(int(key.Little(keyLengthSize)))
	name, value := sqlliteral.MySQLName(k.Name), k.literal(cell)
	differs := k.compare(name, value, littleEndian(cell), after != k.Descending)
	switch {
	case len(p) > 1:
		return fmt.Sprintf("(%s or %s = %s and %s)", differs, name, value, p[1:].beyond(key, after))
	case after:
		return differs
	case k.Labels != nil:
		return fmt.Sprintf("(%s or %s = %s)", differs, name, value)
	case k.Descending:
		return name + " >= " + value
	}
	return name + " <= " + value
}

// compare lists an enum's or a set's values, since the server seeks only to one that is equal.
func (k *keyPart) compare(name, value string, number uint64, greater bool) string {
	last := uint64(len(k.Labels))
	switch {
	case k.Type == change.Set:
		last = 1<<last - 1
	case k.Labels == nil && greater:
		return name + " > " + value
	case k.Labels == nil:
		return name + " < " + value
	}
	var list []string
	for n := range last + 1 {
		if n != number && n > number == greater {
			list = append(list, strconv.FormatUint(n, 10))
		}
	}
	if list == nil {
		return "false"
	}
	return name + " in (" + strings.Join(list, ",") + ")"
}

func (k *keyPart) literal(cell []byte) string {
	switch {
	case k.isNumbered():
		return strconv.FormatUint(littleEndian(cell), 10)
	case k.isText():
		// The stored bytes may stand for no character, or for the same one as others do.
		return string(sqlliteral.Hex([]byte("_"+k.charset.Name+" "), cell))
	}
	var b change.Batch
	v, _ := selectStored(k.Column, k.charset, false).parse(&b, [][]byte{cell}) // it was parsed with its row
	return string(sqlliteral.MySQL(nil, &b, k.Column, v))
}

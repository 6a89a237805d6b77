package debezium

import (
	"bytes"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// recodedSource is the source block in another notation. It is made from the JSON, so that what the block says is
// worked out in one place; and like the JSON it is kept in three pieces, around the two fields that differ by row.
type recodedSource struct {
	fields []connect.Schema
	// put appends a field, given its value as JSON.
	put func(dst []byte, field int, value []byte) []byte

	varying [2]int
	pieces  [3][]byte
	// of is the serial of the sourceBlock that the pieces were made from.
	of   uint64
	json []byte
}

func newRecodedSource(serverKind string, put func([]byte, int, []byte) []byte) recodedSource {
	r := recodedSource{fields: sourceSchema(serverKind).Fields, put: put}
	for i, field := range r.fields {
		switch field.Field {
		case "sequence", "pos": // MySQL's sequence is null, and comes before its pos
			r.varying[0] = i
		case "lsn", "row":
			r.varying[1] = i
		}
	}
	return r
}

func (e *encoder) appendRecodedSource(dst []byte, r *recodedSource, row *change.Row) []byte {
	if r.of != e.source.serial {
		r.json, r.of = e.appendSource(r.json[:0], row), e.source.serial
		r.split(r.json[bytes.IndexByte(r.json, '{'):])
	}
	second := row.Offset
	if e.server.Kind == change.Postgres {
		r.json = e.appendSequence(r.json[:0], row)
	} else {
		r.json, second = jsonw.Uint(r.json[:0], row.Offset), uint64(row.Index)
	}
	dst = append(r.put(append(dst, r.pieces[0]...), r.varying[0], r.json), r.pieces[1]...)
	r.json = jsonw.Uint(r.json[:0], second)
	return append(r.put(dst, r.varying[1], r.json), r.pieces[2]...)
}

func (r *recodedSource) split(block []byte) {
	piece := 0
	r.pieces[0] = r.pieces[0][:0]
	for i := range r.fields {
		var value []byte
		if value, block = jsonw.CutScalar(block[len(`,"":`)+len(r.fields[i].Field):]); piece < len(r.varying) && i == r.varying[piece] {
			piece++
			r.pieces[piece] = r.pieces[piece][:0]
		} else {
			r.pieces[piece] = r.put(r.pieces[piece], i, value)
		}
	}
}

package cockroach

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/route"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

const (
	// metaName is the member of a bare row that holds what is not a column.
	metaName = "__crdb__"
	// rowID is the key of a table that has none.
	rowID = "rowid"
)

// plan is all that can be worked out, and rendered, once for a version of a table. Its Row is sorted by name, and so is
// an enriched Key.
type plan struct {
	connect.Plan
	route route.Route
	// topic is a JSON string.
	topic []byte
	// headers is the place in an image of the column that gives them, or -1.
	headers int
	// metaAt is the place of metaName among the Row's names, and keyInRow lists the key's columns there, as in an image.
	metaAt   int
	keyInRow []int
	// The source block has its mvcc_timestamp between these, and the rest of its timestamps after them.
	sourceStart, sourceRest []byte
	// The text after each payload.
	keyEnd, valueEnd []byte
	// avro is nil for JSON. With it, nothing is sorted.
	avro *avroPlan
}

func (e *encoder) newPlan(row *change.Row) (_ *plan, err error) {
	c, table := &e.config, row.Table
	p := &plan{topic: e.types.canonical(jsonw.Name(nil, e.nameOf(table.TableName)), 0)}
	if p.route, err = e.router.Route(table); errors.Is(err, route.ErrShared) && !c.FullTableName {
		return nil, fmt.Errorf("%w, or use --with full_table_name", err)
	} else if err != nil {
		return nil, err
	}
	var columns []connect.Schema
	if p.Plan, columns, err = e.types.Plan(table, row.View); err != nil {
		return nil, err
	}
	if err := p.takeHeadersColumn(c.HeadersColumn); err != nil {
		return nil, err
	}
	for _, f := range p.Row {
		if slices.ContainsFunc(p.Key, func(key connect.Field) bool { return key.Column.Name == f.Column.Name }) {
			p.keyInRow = append(p.keyInRow, f.Index)
		}
	}
	if c.Envelope == Enriched {
		e.planEnriched(p, table, columns)
	}
	if c.Avro.Registry != nil {
		return p, e.planAvro(p, table.TableName, columns)
	}
	if c.Envelope == Enriched {
		slices.SortFunc(p.Key, func(a, b connect.Field) int { return byName(a, b.Column.Name) })
	}
	slices.SortFunc(p.Row, func(a, b connect.Field) int { return byName(a, b.Column.Name) })
	p.Row.Space()
	p.Key.Space()
	var taken bool
	if p.metaAt, taken = slices.BinarySearchFunc(p.Row, metaName, byName); taken && (c.Envelope == Bare || c.Envelope == Row) {
		return nil, fmt.Errorf("its column %s would pass for metadata: use --with envelope=wrapped, or leave it out with column.exclude.list", metaName)
	}
	return p, nil
}

func byName(f connect.Field, name string) int { return strings.Compare(f.Column.Name, name) }

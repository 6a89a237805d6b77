package transform

import (
	"context"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// Unlogged says what to do about a column that the log left out.
type Unlogged string

// The choices. The zero Unlogged means Mark.
const (
	// Mark leaves the value not logged, for the format to say so.
	Mark Unlogged = "mark"
	// LookUp reads what a new image lacks from the table as it is now.
	LookUp Unlogged = "lookup"
	// Fail stops at a change in which either image lacks a column.
	Fail Unlogged = "fail"
)

func (u Unlogged) checks() bool { return u == LookUp || u == Fail }

// mend deals with the columns that a row lacks. It comes before reshape, so that a value that it looks up is masked
// like any other.
func (p *Plan) mend(ctx context.Context, b *change.Batch, row *change.Row) error {
	config := &p.transformer.config
	if !config.Unlogged.checks() {
		return nil
	}
	after := b.Image(row.After)
	hole := p.firstHole(after)
	switch {
	case hole != nil && config.Unlogged == Fail:
		return p.holeError(hole, "new")
	case config.Unlogged == Fail:
		if hole = p.firstHole(b.Image(row.Before)); hole != nil {
			return p.holeError(hole, "old")
		}
	case hole != nil:
		reader, can := p.transformer.log.(change.RowReader)
		if !can {
			return errors.New("this source cannot read its tables: use --with unlogged=mark")
		}
		row.LookedUp = true
		return reader.LookUp(ctx, b, p.source, after)
	}
	return nil
}

// firstHole returns a column that a message needs and the image lacks, or nil.
func (p *Plan) firstHole(image []change.Value) *change.Column {
	if image == nil {
		return nil
	}
	for _, i := range p.needed {
		if image[i].Kind == change.NotLogged {
			return &p.source.Columns[i]
		}
	}
	return nil
}

func (p *Plan) holeError(c *change.Column, image string) error {
	if p.transformer.postgres && c.Virtual {
		return fmt.Errorf("column %s is generated and never logged, and unlogged=fail: use --with enable_output_virtual_generated_column=false", c.Name)
	}
	return fmt.Errorf("column %s is not logged in the %s row, and unlogged=fail: %s, and use --with unlogged=mark or unlogged=lookup "+
		"until the feed is past the changes logged before that", c.Name, image, p.logAllFix())
}

func (p *Plan) logAllFix() string {
	return sqlliteral.WholeRowsFix(p.transformer.postgres, p.source.TableName)
}

package mysql

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// labeller returns the label in a place, counted from 0, of an enum or set.
type labeller func(place int) (string, error)

func (d *decoder) labelsOf(t *capturedTable, column int) labeller {
	c, labels := &t.schema.Columns[column], t.table.Columns[column].Labels
	return func(place int) (_ string, err error) {
		switch {
		case place >= len(labels):
			return "", fmt.Errorf("%w: the column has no label %d", errMalformed, place+1)
		case !strings.Contains(labels[place], "?") || c.Charset == "latin1" || c.Charset == "ascii" || c.Charset == "utf8mb3":
			return labels[place], nil
		case c.Labels[place+1] == "":
			exact, err := d.lookUpLabel(t.table.TableName, c.Name, place+1, labels[place])
			if err != nil {
				return "", err
			}
			if c.Labels == nil {
				c.Labels = map[int]string{}
			}
			c.Labels[place+1] = exact
			d.out.Remember(change.WholeDictionary, d.known.encode())
		}
		return c.Labels[place+1], nil
	}
}

// lookUpLabel reads an enum's label from a row that has it. The catalogue shows a character past U+FFFF as a question mark.
func (d *decoder) lookUpLabel(table change.TableName, column string, index int, shown string) (string, error) {
	name := quoteName(column)
	rows, lookUpErr := d.log.query(d.ctx, "read an enum's label", "select "+name+" from "+quoteTable(table)+" where "+name+" = "+strconv.Itoa(index)+" limit 1")
	// The row has today's labels, so there must be no DDL between. The scan takes another replica's id, or the
	// server would end the feed's own dump.
	_, err := d.log.proveUnchanged(d.ctx, d.Position(), &dictionary{ReplicaID: d.known.ReplicaID + 1<<30},
		func(name change.TableName) bool { return d.log.fold(name) == d.log.fold(table) })
	if changed, ok := errors.AsType[*schemaChangeError](err); ok {
		return "", fmt.Errorf("a ? in label %d of column %s of %s may stand for an emoji, and DDL at %s has since changed the table: leave it out with %s, or %s",
			index, column, table, changed.at, changed.exclude, startAgain)
	}
	if err = cmp.Or(err, lookUpErr); err != nil {
		return "", err
	}
	if len(rows) == 1 && shown == strings.Map(func(r rune) rune {
		if r > 0xFFFF {
			return '?'
		}
		return r
	}, rows[0][0]) {
		return rows[0][0], nil
	}
	return "", fmt.Errorf("the catalogue shows label %d of column %s of %s as %q, where a ? may stand for an emoji, and no row has the label now: "+
		"keep a row with it in the table while the feed reads this change", index, column, table, shown)
}

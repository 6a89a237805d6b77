package mysql

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// enumReader gives the label. The invalid value 0 shows as an empty one, as it does on the server.
func (d *decoder) enumReader(table change.TableName, c *columnSchema, shown []string, size int) valueReader {
	labels := append([]string{""}, shown...)
	doubtful := make([]bool, len(labels))
	for i, label := range labels {
		if exact, found := c.Labels[i]; found {
			labels[i] = exact
		} else {
			doubtful[i] = strings.Contains(label, "?") && c.Charset != "latin1" && c.Charset != "ascii" && c.Charset != "utf8mb3"
		}
	}
	return func(b *change.Batch, r *wire.Reader) (_ change.Value, err error) {
		i := int(r.Little(size))
		if i >= len(labels) {
			return change.Value{}, fmt.Errorf("%w: the enum has no label %d", errMalformed, i)
		}
		if doubtful[i] {
			if labels[i], err = d.lookUpLabel(table, c.Name, i, labels[i]); err != nil {
				return change.Value{}, err
			}
			// The next run may find no row that has it.
			if doubtful[i] = false; c.Labels == nil {
				c.Labels = map[int]string{}
			}
			c.Labels[i] = labels[i]
			d.out.Remember(d.known.encode())
		}
		return b.Extend(append(b.Data, labels[i]...)), nil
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

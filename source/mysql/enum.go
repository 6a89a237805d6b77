package mysql

import (
	"context"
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
			if labels[i], err = d.log.lookUpLabel(d.ctx, table, c.Name, i, labels[i]); err != nil {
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
func (l *log) lookUpLabel(ctx context.Context, table change.TableName, column string, index int, shown string) (string, error) {
	c, err := l.redial(ctx)
	if err != nil {
		return "", err
	}
	defer c.quit()
	name := quoteName(column)
	rows, err := c.query(ctx, "read an enum's label", "select "+name+" from "+quoteTable(table)+" where "+name+" = "+strconv.Itoa(index)+" limit 1")
	if err != nil {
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

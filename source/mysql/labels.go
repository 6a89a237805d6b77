package mysql

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// labeller returns the label in a place, counted from 0, of an enum or set.
type labeller func(place int) (string, error)

// supplementary lists the character sets that have characters past U+FFFF, which the catalogue shows as question marks.
var supplementary = []string{"utf8mb4", "utf16", "utf16le", "utf32", "gb18030"}

func (d *decoder) labelsOf(t *capturedTable, column int) labeller {
	c, labels := &t.schema.Columns[column], slices.Clone(t.table.Columns[column].Labels)
	doubtful := make([]bool, len(labels))
	for i, label := range labels {
		labels[i] = cmp.Or(c.Labels[i+1], label)
		doubtful[i] = c.Labels[i+1] == "" && strings.Contains(label, "?") && slices.Contains(supplementary, c.Charset)
	}
	return func(place int) (string, error) {
		if place >= len(labels) {
			return "", fmt.Errorf("%w: the column has no label %d", errMalformed, place+1)
		}
		if doubtful[place] {
			exact, err := d.lookUpLabel(t.schema, &t.table.Columns[column], place)
			if err != nil {
				return "", err
			}
			// The next run may find no row that has it.
			d.adopt(d.known.Table(t.table.TableName).WithLabel(column, place+1, exact))
			labels[place], doubtful[place] = exact, false
		}
		return labels[place], nil
	}
}

// settleLabels looks up the doubtful labels of a table map's table while there is a server, for a replay that has none.
// One that cannot be found stops only a replay that meets it.
func (d *decoder) settleLabels(e *event) {
	r := e.body()
	if r.Take(8); d.labelled[string(r.Rest)] {
		return
	}
	d.labelled[string(r.Rest)] = true
	database, name := readMappedName(&r)
	t := d.known.Table(change.TableName{Schema: string(database), Name: string(name)})
	if !t.IsKnown() {
		return
	}
	if table, err := d.log.tableOf(t); err == nil {
		for column, c := range table.Columns {
			labelIn := d.labelsOf(&capturedTable{t, table}, column)
			for place := range c.Labels {
				_, _ = labelIn(place)
			}
		}
	}
}

// lookUpLabel reads a label from a row that has it.
func (d *decoder) lookUpLabel(t *schema.Table, c *change.Column, place int) (string, error) {
	name, table := sqlliteral.MySQLName(c.Name), t.TableName()
	if d.log.offline {
		return "", fmt.Errorf("a ? in label %d of column %s of %s may stand for an emoji, and %w: write the label as it is in a file for "+
			"--with schema=FILE, and give --with schema.position too", place+1, c.Name, table, errNoServer)
	}
	condition := fmt.Sprint(" = ", place+1)
	if c.Type == change.Set {
		condition = fmt.Sprint(" & ", uint64(1)<<place)
	}
	rows, lookUpErr := d.log.query(d.ctx, "read a label", "select "+name+", cast("+name+" + 0 as unsigned) from "+sqlliteral.MySQLTable(table)+" where "+name+condition+" limit 1")
	// The row has today's labels, so there must be no DDL between.
	same, err := d.log.untouched(d.ctx, &reading{tables: []*schema.Table{t}}, d.Position(), d.txn.Order)
	if err == nil && len(same.tables) == 0 {
		return "", fmt.Errorf("a ? in label %d of column %s of %s may stand for an emoji, and later DDL has changed the table: leave it out with %s, or %s",
			place+1, c.Name, table, d.log.config.Tables.Without(table), change.StartAgain)
	}
	if err = cmp.Or(err, lookUpErr); err != nil {
		return "", err
	}
	for _, row := range rows {
		label := row[0]
		if chosen, _ := strconv.ParseUint(row[1], 10, 64); c.Type == change.Set {
			labels := strings.Split(label, ",")
			label = labels[min(bits.OnesCount64(chosen&(1<<place-1)), len(labels)-1)]
		}
		if strings.Map(asCatalogued, label) == c.Labels[place] {
			return label, nil
		}
	}
	return "", fmt.Errorf("the catalogue shows label %d of column %s of %s as %q, where a ? may stand for an emoji, and no row has the label now: "+
		"keep a row with it in the table while the feed reads this change", place+1, c.Name, table, c.Labels[place])
}

func asCatalogued(r rune) rune {
	if r > 0xFFFF {
		return '?'
	}
	return r
}

package database

import (
	"context"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

var _ cascadeDialect = (*mysqlConn)(nil)

func (c *mysqlConn) ownKey(child, parent change.TableName, column string) string {
	return "SELECT delete_rule NOT IN ('RESTRICT', 'NO ACTION'), update_rule NOT IN ('RESTRICT', 'NO ACTION') FROM information_schema.referential_constraints " +
		"WHERE constraint_schema = " + c.text(child.Schema) + " AND table_name = " + c.text(child.Name) + " AND referenced_table_name = " + c.text(parent.Name) +
		" AND constraint_name IN (SELECT constraint_name FROM information_schema.key_column_usage WHERE table_schema = " + c.text(child.Schema) +
		" AND table_name = " + c.text(child.Name) + " AND column_name = " + c.text(column) + ")"
}

// collationLike returns the server's nearest to one of the source's, in latin1 or utf8mb4.
func (c *mysqlConn) collationLike(ctx context.Context, source string) (string, error) {
	charset, rules, _ := strings.Cut(source, "_")
	wanted := []string{"utf8mb4_bin"}
	if !pads(source) {
		wanted = []string{"utf8mb4_0900_bin", "utf8mb4_nopad_bin"}
	}
	switch {
	case charset == "latin1":
		wanted = slices.Insert(wanted, 0, source)
	case !strings.HasPrefix(charset, "utf") && charset != "ascii" && charset != "ucs2":
	case ignoresAccents(source) && pads(source):
		wanted = slices.Insert(wanted, 0, "utf8mb4_"+rules, "utf8mb4_unicode_520_ci")
	case ignoresAccents(source):
		wanted = slices.Insert(wanted, 0, "utf8mb4_"+rules, "utf8mb4_0900_ai_ci", "utf8mb4_unicode_520_nopad_ci")
	default:
		wanted = slices.Insert(wanted, 0, "utf8mb4_"+rules)
	}
	for i, name := range wanted {
		wanted[i] = c.text(name)
	}
	list := strings.Join(wanted, ", ")
	return scalar(ctx, c, "list the target's collations",
		"SELECT collation_name FROM information_schema.collations WHERE collation_name IN ("+list+") ORDER BY field(collation_name, "+list+")")
}

func charsetOf(collation string) string {
	charset, _, _ := strings.Cut(collation, "_")
	return charset
}

// collateReferences gives each column that a cascade searches the source's collation, so that an index can find its rows.
// In a key, that merges no two values which the source tells apart.
func (c *mysqlConn) collateReferences(ctx context.Context, v *version) error {
	for _, key := range v.Cascades {
		for i, source := range key.Collations {
			place := v.Find(key.ChildColumns[i])
			if key.Child != v.TableName || source == "" || place < 0 || v.columns[place].Type != change.Text || v.columns[place].SQLType == "" {
				continue
			}
			like, err := c.collationLike(ctx, source)
			if err != nil {
				return err
			}
			if to := &v.columns[place]; !to.inKey || like == strings.Replace(source, "utf8mb3", "utf8mb4", 1) {
				kind, _, _ := strings.Cut(to.declared, " CHARACTER SET ")
				to.declared = kind + " CHARACTER SET " + charsetOf(like) + " COLLATE " + like
			}
		}
	}
	return nil
}

func (c *mysqlConn) comparer(ctx context.Context, to *column, collation string) (ofColumn, ofValue func(string) string, err error) {
	if to.Type != change.Text || collation == to.collation {
		return asItIs, asItIs, nil
	}
	like, err := c.collationLike(ctx, collation)
	if like == to.collation {
		return asItIs, asItIs, err
	}
	convert := func(sql string) string { return "CONVERT(" + sql + " USING " + charsetOf(like) + ") COLLATE " + like }
	return convert, convert, err
}

func (c *mysqlConn) literalOf(from *column) string {
	switch name := c.quote(from.Name); from.Type {
	case change.Int, change.Uint, change.Decimal, change.Float, change.Year:
		return name
	case change.BitString:
		return name + " + 0"
	case change.Bytes:
		return "CONCAT('X''', HEX(" + name + "), '''')"
	default:
		return "CONCAT('_utf8mb4 X''', HEX(CONVERT(" + name + " USING utf8mb4)), '''')"
	}
}

func (c *mysqlConn) indexReferences(ctx context.Context, l *layout, v *version, places []int, _ []string) func() error {
	return plainIndex(ctx, c, l, v, places)
}

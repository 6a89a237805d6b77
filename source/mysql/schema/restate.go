package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Restatement says why a table's rows may not read after DDL as they did before. It is zero if they do.
type Restatement struct {
	// Cause has "it" for the table.
	Cause string
	// Rekeyed says that they may have other keys.
	Rekeyed bool
}

// The SQL modes in which the server refuses to turn a NULL into a value.
const strictModes = 1<<21 | 1<<22

// Restates compares a table with the copy that an online migration has put in its place.
func Restates(old, migrated *Table) Restatement {
	if len(old.Columns) == 0 || len(migrated.Columns) == 0 {
		return Restatement{}
	}
	r := (&alteration{old: old}).restates(migrated, true)
	lacks := func(t *Table) func(Column) bool { return func(c Column) bool { return t.column(c.Name) < 0 } }
	if slices.ContainsFunc(old.Columns, lacks(migrated)) && slices.ContainsFunc(migrated.Columns, lacks(old)) {
		r.Cause = cmp.Or(r.Cause, "a migration may have renamed one of its columns")
	}
	return r
}

func (a *alteration) restates(t *Table, strict bool) (r Restatement) {
	if len(t.Columns) == 0 {
		return Restatement{Cause: "a statement that was not understood has altered it"}
	}
	key, oldKey := t.Key(), make([]string, len(t.Key()))
	for i := range t.Columns {
		c := &t.Columns[i]
		old, redefined := a.origin(c.Name)
		var how string
		switch {
		case old == nil && (c.Extra != "" || c.Declared.Automatic && c.isInteger()):
			how = "is new, and the server has worked out its values"
		case old == nil && a.old.column(c.Name) >= 0:
			how = "has been replaced"
		case old == nil:
		case !widens(old, c):
			how = fmt.Sprintf("has gone from %s to %s", strings.TrimSpace(old.Type+" "+old.Charset), strings.TrimSpace(c.Type+" "+c.Charset))
		case c.isGenerated() && (redefined || !old.isGenerated()), c.isInteger() && c.Declared.Automatic && !old.Declared.Automatic:
			how = "has had its values worked out anew"
		case old.Nullable && !c.Nullable && (!strict || strings.HasPrefix(c.Type, "timestamp")):
			how = "has had its NULLs replaced"
		}
		if how != "" {
			r.Cause = cmp.Or(r.Cause, "its column "+c.Name+" "+how)
		}
		if part := slices.Index(key, c.Name); part >= 0 && old != nil && how == "" {
			oldKey[part] = old.Name
		}
	}
	if r.Rekeyed = !slices.Equal(oldKey, a.old.Key()); r.Rekeyed {
		r.Cause = cmp.Or(r.Cause, "its key has changed")
	}
	return r
}

// origins returns a change.SchemaChange's.
func (a *alteration) origins(t *Table) map[string]string {
	origins := map[string]string{}
	for _, c := range t.Columns {
		if old, _ := a.origin(c.Name); old != nil && old.Name != c.Name {
			origins[c.Name] = old.Name
		} else if old == nil && a.old.column(c.Name) >= 0 {
			origins[c.Name] = ""
		}
	}
	return origins
}

// origin returns the column that one of the next version was, or nil, and whether a clause has defined it again.
func (a *alteration) origin(name string) (old *Column, redefined bool) {
	was := name
	for _, e := range a.edits {
		becomes := cmp.Or(e.rename, e.old)
		if e.definition != nil {
			becomes = e.definition.name
		}
		if !e.drop && strings.EqualFold(becomes, name) {
			was, redefined = e.old, e.definition != nil
			break
		}
	}
	if i := a.old.column(was); i >= 0 {
		return &a.old.Columns[i], redefined
	}
	return nil, false
}

func (c *Column) isGenerated() bool { return c.IsVirtual() || strings.Contains(c.Extra, storedColumn) }

func (c *Column) isInteger() bool {
	t, _ := typeOf(c)
	return slices.Contains(integerTypes, t.base)
}

var integerTypes = []string{"tinyint", "smallint", "mediumint", "int", "bigint"}

// widens reports whether a column's next type keeps every value that the last could hold.
func widens(old, next *Column) bool {
	if old.Type == next.Type && old.Charset == next.Charset {
		return true
	}
	a, aLabels := typeOf(old)
	b, bLabels := typeOf(next)
	if old.Charset != next.Charset && (!slices.Contains([]string{"utf8mb4", "utf16", "utf16le", "utf32"}, next.Charset) || old.Charset == "" || old.Charset == "binary") {
		return false
	}
	keepsSign := a.unsigned || !b.unsigned
	if from, to := slices.Index(integerTypes, a.base), slices.Index(integerTypes, b.base); from >= 0 {
		return keepsSign && (to > from || to == from && a.unsigned == b.unsigned)
	}
	if a.base != b.base || a.hasCharset() && !a.hasLabels() {
		return b.base == "geometry" && slices.Contains(shapeTypes, a.base) || hasRoom(a, b, old.Charset, next.Charset)
	}
	switch a.base {
	case "decimal":
		return keepsSign && b.number(1, 0) >= a.number(1, 0) && b.number(0, 0)-b.number(1, 0) >= a.number(0, 0)-a.number(1, 0)
	case "float", "double":
		return keepsSign && (b.numbers == nil || a.numbers != nil && b.number(1, 0) == a.number(1, 0) && b.number(0, 0) >= a.number(0, 0))
	case "enum":
		return !slices.ContainsFunc(aLabels, func(label string) bool { return !slices.Contains(bLabels, label) })
	case "set": // whose labels are shown in their order
		return slices.Equal(aLabels, slices.DeleteFunc(bLabels, func(label string) bool { return !slices.Contains(aLabels, label) }))
	case "binary": // which is padded
		return false
	}
	return b.number(0, 0) >= a.number(0, 0)
}

var shapeTypes = []string{"point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geomcollection"}

// hasRoom compares two types of text, or two of bytes.
func hasRoom(a, b dataType, aSet, bSet string) bool {
	aChars, aBytes := a.room(aSet)
	bChars, bBytes := b.room(bSet)
	switch {
	case aChars == 0 || bChars == 0 || aSet == "" != (bSet == ""):
		return false
	case b.base == "binary", b.base == "char" && a.base != "char": // these pad, or take trailing spaces off
		return false
	case aSet != bSet && (bSet != "utf8mb4" || aSet != "utf8mb3" && aSet != "ascii"):
		aBytes = aChars * widestChar(bSet)
	}
	// CONVERT TO gives a text type the room that it needs, and a longtext is never full.
	return b.base == "longtext" || bChars >= aChars && bBytes >= aBytes
}

// room returns the most characters and bytes that a string type holds, or zeros for another type.
func (t *dataType) room(set string) (chars, bytes int) {
	if prefix := strings.TrimSuffix(strings.TrimSuffix(t.base, "text"), "blob"); prefix != t.base {
		bytes = 1<<(8*(slices.Index(sizePrefixes, prefix)+1)) - 1
		return bytes, bytes
	}
	if strings.HasSuffix(t.base, "char") || strings.HasSuffix(t.base, "binary") {
		return t.number(0, 1), t.number(0, 1) * widestChar(set)
	}
	return 0, 0
}

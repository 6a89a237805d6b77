package schema

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// partitioning begins the clauses that end an ALTER TABLE without a comma before them.
var partitioning = []string{"PARTITION BY", "REMOVE PARTITIONING"}

// movingRows begins the clauses that add or remove rows without logging them, and idleClauses those that change
// no row. Either is the last of its statement.
var (
	removingRows = []string{"DROP PARTITION", "TRUNCATE PARTITION"}
	movingRows   = slices.Concat(removingRows, []string{"EXCHANGE PARTITION", "CONVERT PARTITION", "CONVERT TABLE", "IMPORT TABLESPACE", "IMPORT PARTITION"})
	idleClauses  = slices.Concat(partitioning, []string{
		"ADD PARTITION", "COALESCE PARTITION", "REORGANIZE PARTITION", "ANALYZE PARTITION", "CHECK PARTITION", "OPTIMIZE PARTITION",
		"REBUILD PARTITION", "REPAIR PARTITION", "UPGRADE PARTITIONING", "ORDER BY", "SECONDARY_LOAD", "SECONDARY_UNLOAD",
		"DISCARD TABLESPACE", "DISCARD PARTITION", // the table cannot be read until one is imported
	})
)

// tableOptions lists those that take a value and need no = before it.
var tableOptions = strings.Fields(`ALGORITHM AUTO_INCREMENT AUTOEXTEND_SIZE AVG_ROW_LENGTH CHECKSUM COMPRESSION CONNECTION DELAY_KEY_WRITE
	ENCRYPTION ENGINE ENGINE_ATTRIBUTE INSERT_METHOD KEY_BLOCK_SIZE LOCK MAX_ROWS MIN_ROWS PACK_KEYS PAGE_CHECKSUM PASSWORD ROW_FORMAT
	SECONDARY_ENGINE SECONDARY_ENGINE_ATTRIBUTE STATS_AUTO_RECALC STATS_PERSISTENT STATS_SAMPLE_PAGES STORAGE TABLE_CHECKSUM TABLESPACE
	TRANSACTIONAL UNION`)

func (p *parser) skipClause() {
	for !p.atItemEnd() && !p.at(partitioning...) {
		p.skip()
	}
}

// element reads an item of a table's definition.
func (p *parser) element(a *alteration, ifMissing bool) {
	if p.atIndex() {
		p.index(a)
		return
	}
	e := columnEdit{definition: p.definition()}
	if p.position(&e); !ifMissing || a.old.column(e.definition.name) < 0 && !a.defines(e.definition.name) {
		a.edit(e)
	}
}

func (p *parser) position(e *columnEdit) {
	if e.first = p.take("FIRST"); p.take("AFTER") {
		e.after = p.name()
	}
}

// tableOption reports false if none comes next.
func (p *parser) tableOption(a *alteration) bool {
	switch {
	case p.take("DEFAULT"), p.charsetOption(&a.charset, a.inherited):
	case p.take("COMMENT"):
		p.take("=")
		a.comment = new(p.literal().text)
	case p.take("WITH SYSTEM VERSIONING", "ADD SYSTEM VERSIONING"):
		a.role = Versioned
	case p.take("SEQUENCE"):
		if p.value() == "1" {
			a.role = Sequence
		}
	case p.take(tableOptions...), p.take("DATA DIRECTORY", "INDEX DIRECTORY"):
		p.take("=")
		p.literal()
	case len(p.tokens) > 2 && p.tokens[0].isName() && p.tokens[1].text == "=": // an engine's own
		p.next()
		p.next()
		p.literal()
	default:
		return false
	}
	return true
}

// alterClauses reads the rest of an ALTER TABLE. It returns the table's new name, if it gets one.
func (p *parser) alterClauses(a *alteration, o *Outcome) (renamed change.TableName) {
	for !p.done() {
		switch {
		case p.take(",", "FORCE", "ENABLE KEYS", "DISABLE KEYS", "WITH VALIDATION", "WITHOUT VALIDATION"):
		case p.at(movingRows...):
			o.OnlyRemoves = p.at(removingRows...)
			if o.Unlogged = append(o.Unlogged, a.old.TableName()); p.skipTo("WITH TABLE") {
				o.Unlogged = append(o.Unlogged, p.table())
			}
			return renamed
		case p.take(idleClauses...):
			return renamed
		case p.take("CONVERT TO"):
			for p.charsetOption(&a.convertTo, a.inherited) {
				continue
			}
		case p.take("RENAME INDEX", "RENAME KEY"):
			p.take("IF EXISTS")
			old := strings.ToLower(p.name())
			p.expect("TO")
			a.renamedIndexes[old] = p.name()
		case p.tableOption(a), p.columnClause(a):
		case p.take("RENAME TO", "RENAME AS", "RENAME =", "RENAME"):
			renamed = p.table()
		default:
			p.stumble()
		}
	}
	return renamed
}

// columnClause reads a clause that adds, changes or drops a column or an index.
func (p *parser) columnClause(a *alteration) bool {
	switch {
	case p.take("ADD COLUMN", "ADD"):
		if ifMissing := p.take("IF NOT EXISTS"); p.at("(") {
			p.list(func() { p.element(a, ifMissing) })
		} else {
			p.element(a, ifMissing)
		}
	case p.take("DROP PRIMARY KEY"):
		a.droppedIndexes = append(a.droppedIndexes, PrimaryKey)
	case p.take("DROP INDEX", "DROP KEY"):
		p.take("IF EXISTS")
		a.droppedIndexes = append(a.droppedIndexes, p.lastName())
	case p.take("DROP CONSTRAINT"):
		p.take("IF EXISTS")
		name := p.lastName()
		if i := a.old.index(name); i >= 0 && a.old.Indexes[i].Unique {
			a.droppedIndexes = append(a.droppedIndexes, name)
		}
		a.dropForeignKey(name)
	case p.take("DROP FOREIGN KEY"):
		p.take("IF EXISTS")
		a.dropForeignKey(p.lastName())
	case p.take("DROP CHECK", "DROP PERIOD FOR", "DROP PERIOD IF EXISTS FOR", "ALTER INDEX", "ALTER KEY", "ALTER CHECK", "ALTER CONSTRAINT"):
		p.skipClause()
	case p.at("DROP SYSTEM VERSIONING"):
		p.stumble()
	default:
		verb := p.which("DROP", "CHANGE", "MODIFY", "ALTER", "RENAME COLUMN")
		if verb != "" {
			p.changeColumn(a, verb)
		}
		return verb != ""
	}
	return true
}

func (p *parser) changeColumn(a *alteration, verb string) {
	p.take("COLUMN")
	ifExists := p.take("IF EXISTS")
	var e columnEdit
	if verb != "MODIFY" {
		e.old = p.lastName()
	}
	switch verb {
	case "DROP":
		e.drop = true
		p.take("RESTRICT", "CASCADE")
	case "RENAME COLUMN":
		p.expect("TO")
		e.rename = p.name()
	case "ALTER":
		if e.newDefault = p.at("SET DEFAULT", "DROP DEFAULT"); p.take("SET DEFAULT") {
			e.initial = new(p.literal())
		} else if !p.take("DROP DEFAULT", "SET VISIBLE", "SET INVISIBLE") {
			p.stumble()
		}
	default:
		if e.definition = p.definition(); verb == "MODIFY" {
			e.old = e.definition.name
		}
		p.position(&e)
	}
	dropped := slices.ContainsFunc(a.edits, func(earlier columnEdit) bool { return earlier.drop && strings.EqualFold(earlier.old, e.old) })
	if !ifExists || a.old.column(e.old) >= 0 && !dropped {
		a.edit(e)
	}
}

package canal

import (
	"regexp"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/internal/tidb"
)

const (
	alterTable = `^ALTER (ONLINE |IGNORE )*TABLE (IF EXISTS )?\S+( \. \S+)? `
	// hints are the clauses that say how to alter a table, and not what.
	hints = `( , (ALGORITHM|LOCK) (= )?\w+)*$`
)

var (
	token      = regexp.MustCompile("(?s)/\\*.*?\\*/|(#|--\\s)[^\\n]*|(`[^`]*`)+|('(\\\\.|[^'\\\\])*')+|(\"(\\\\.|[^\"\\\\])*\")+|[\\w$[:^ascii:]]+|\\S")
	addsIndex  = regexp.MustCompile(`^CREATE (\w+ ){0,3}INDEX |` + alterTable + `ADD (CONSTRAINT (\S+ )?)?(INDEX|KEY|UNIQUE|PRIMARY|FOREIGN|FULLTEXT|SPATIAL)( [^ ,]+)*` + hints)
	dropsIndex = regexp.MustCompile(`^DROP INDEX |` + alterTable + `DROP (INDEX|KEY|PRIMARY|FOREIGN)( [^ ,]+)*` + hints)
)

// ddlType returns Canal's word for a statement.
func ddlType(ddl *tidb.DDL) string {
	switch words := outline(ddl.Statement); {
	case ddl.Truncate:
		return "TRUNCATE"
	case ddl.Kind == change.CreateTable:
		return "CREATE"
	case ddl.Kind == change.DropTable:
		return "ERASE"
	case ddl.Previous.Name != "":
		return "RENAME"
	case ddl.Table.Name == "":
	case addsIndex.MatchString(words):
		return "CINDEX"
	case dropsIndex.MatchString(words):
		return "DINDEX"
	case ddl.Kind == change.AlterTable, strings.HasPrefix(words, "ALTER TABLE "):
		return "ALTER"
	}
	return "QUERY"
}

// outline returns a statement's words in capitals with a space between them, but for comments and what is in brackets,
// and with ? for what is quoted.
func outline(statement string) string {
	var words []string
	depth := 0
	for _, word := range token.FindAllString(statement, -1) {
		switch {
		case word == "(":
			depth++
		case word == ")":
			depth--
		case depth > 0, word[0] == '#', len(word) > 1 && (word[0] == '/' || word[0] == '-'):
		case strings.ContainsAny(word[:1], "`'\""):
			words = append(words, "?")
		default:
			words = append(words, strings.ToUpper(word))
		}
	}
	return strings.Join(words, " ")
}

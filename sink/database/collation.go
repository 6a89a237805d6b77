package database

import (
	"regexp"
	"strings"
)

// These tell from the name of one of MySQL's collations what it overlooks. One that is not known, "", overlooks nothing.

func pads(collation string) bool {
	return collation != "" && !strings.Contains(collation, "_0900_") && !strings.Contains(collation, "_nopad_")
}

// ignoresCase leaves out Turkish, in which I is not i.
func ignoresCase(collation string) bool {
	return strings.HasSuffix(collation, "_ci") && !strings.Contains(collation, "_turkish_") && !strings.Contains(collation, "_tr_")
}

// ignoresAccents holds only for those of no one language, since each language has letters of its own.
var ignoresAccents = regexp.MustCompile(`^(utf[^_]+|ucs2)_(general|unicode|unicode_520|0900|uca1400)(_nopad)?(_ai)?_ci$`).MatchString

func asItIs(sql string) string { return sql }

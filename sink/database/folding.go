package database

import (
	"strings"
	"unicode"
)

// folding is how to rewrite text so that what one of MySQL's collations takes for equal is the same, as far as the
// letters of Latin, Greek and Cyrillic go.
type folding struct {
	// accented has the letters, as in a regular expression's brackets, whose accents make no difference.
	accented string
	// Each letter of from then becomes the one of to, and each small letter of expansions becomes its pair.
	from, to   []rune
	expansions [][2]string
}

func foldingOf(collation string) (f folding) {
	const accented = "A-Za-zΑ-ωЕе"
	var alike map[rune]string
	lastLatin := 'ſ'
	switch is := func(rules string) bool { return strings.Contains(collation, rules) }; {
	case collation == "latin1_swedish_ci":
		lastLatin = 'þ' // it tells Š from š
		alike = map[rune]string{'a': "àáâã", 'c': "ç", 'd': "ð", 'e': "èéêë", 'i': "ìíîï", 'n': "ñ", 'o': "òóôõ", 'u': "ùúû", 'y': "üý", '[': "å", '\\': "äæ", ']': "ö"}
	case !ignoresAccents(collation):
	case is("_general_"):
		f.accented, alike = accented+"ГгІіКкУу", map[rune]string{'s': "ßſ", 'i': "ı", 'σ': "ς"}
	default:
		f.accented, alike = accented, map[rune]string{'s': "ſ", 'σ': "ς", 'г': "ґ"}
		f.expansions = [][2]string{{"ß", "ss"}, {"œ", "oe"}, {"ĳ", "ij"}}
		if is("_0900_") || is("_uca1400_") {
			f.accented += "ГгІіКкУу"
		} else if !is("_520_") {
			break
		}
		alike['d'], alike['h'], alike['l'], alike['o'] = "ðđ", "ħ", "łŀ", "ø"
		f.expansions = append(f.expansions, [2]string{"æ", "ae"})
	}
	// PostgreSQL's lower knows only the letters of its database's locale.
	for _, letters := range [][2]rune{{'À', lastLatin}, {'Ά', 'ώ'}, {'Ѐ', 'џ'}, {'Ґ', 'ґ'}} {
		for letter := letters[0]; letter <= letters[1]; letter++ {
			becomes := unicode.ToLower(letter)
			for plain, others := range alike {
				if strings.ContainsRune(others, unicode.ToLower(letter)) {
					becomes = plain
				}
			}
			if becomes != letter && letter != 'İ' {
				f.from, f.to = append(f.from, letter), append(f.to, becomes)
			}
		}
	}
	return f
}

package charset

import (
	"bytes"
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

var update = flag.Bool("update", false, "write corrections.txt from what MySQL says")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func query(t *testing.T, conn *testserver.Conn, sql string) [][]string {
	t.Helper()
	rows, err := conn.Query(sql)
	must(t, err)
	return rows
}

func TestEveryCodeAndCollationIsAsTheServersHaveIt(t *testing.T) {
	for _, version := range []string{"8.4", "8.0", "9", "MariaDB"} {
		t.Run(version, func(t *testing.T) {
			start, collations := func() (*testserver.Database, error) { return testserver.StartMySQLVersion(version) }, "collations"
			if version == "MariaDB" {
				start, collations = func() (*testserver.Database, error) { return testserver.StartMariaDB() }, "collation_character_set_applicability"
			}
			server, err := start()
			must(t, err)
			defer server.Close()
			conn, err := server.Connect("")
			must(t, err)
			defer conn.Close()
			must(t, conn.Exec("set sql_mode = '', max_error_count = 0"))
			if *update && version == "8.4" {
				writeCorrections(t, conn)
			}
			for _, row := range query(t, conn, "select id, character_set_name from information_schema."+collations) {
				if id, _ := strconv.Atoi(row[0]); OfCollation(id) == nil || OfCollation(id).Name != row[1] {
					t.Errorf("collation %d is not of %s", id, row[1])
				}
			}
			for _, row := range query(t, conn, "select character_set_name, maxlen from information_schema.character_sets where character_set_name <> 'binary'") {
				if c := Named(row[0]); c == nil || strconv.Itoa(c.MaxLen) != row[1] {
					t.Errorf("%s is unknown, or its characters do not take %s bytes", row[0], row[1])
				} else {
					checkCodes(t, conn, c)
				}
			}
		})
	}
}

func checkCodes(t *testing.T, conn *testserver.Conn, c *Charset) {
	if c.form != tabled || c.Name == "gb18030" {
		text := everyCharacter(c)
		stored, _ := hex.DecodeString(query(t, conn, fmt.Sprintf("select hex(convert(_utf8mb4 x'%x' using %s))", text, c.Name))[0][0])
		if !bytes.Equal(c.AppendUTF8(nil, stored), text) {
			t.Errorf("Unicode does not come back from %s", c.Name)
		}
	}
	if c.form == tabled {
		wrong := 0
		for _, code := range convertCodes(t, conn, c) {
			want := string(code.character)
			if code.character == 0 && code.slot != 0 {
				want = string(appendStandIns(nil, code.bytes))
			}
			if got := c.AppendUTF8(nil, code.bytes); string(got) != want && wrong < 5 {
				wrong++
				t.Errorf("%s %X gives %+q, not %+q", c.Name, code.bytes, got, want)
			}
		}
	}
}

func everyCharacter(c *Charset) (text []byte) {
	for r := rune(0); r <= utf8.MaxRune && (r <= 0xFFFF || c.MaxLen == 4); r++ {
		if !utf16.IsSurrogate(r) {
			text = utf8.AppendRune(text, r)
		}
	}
	return text
}

type converted struct {
	slot  int
	bytes []byte
	// character is 0 if the server has none for the code.
	character rune
}

// convertCodes returns the codes that the server takes for one character.
func convertCodes(t *testing.T, conn *testserver.Conn, c *Charset) (valid []converted) {
	var codes []converted
	var list []string
	for slot, code := range newCodeTable(c, "").codes() {
		codes, list = append(codes, converted{slot: slot, bytes: bytes.Clone(code)}), append(list, `"`+hex.EncodeToString(code)+`"`)
	}
	// A set of one byte need not be asked what is valid, and ascii would call half of its bytes invalid.
	text := "convert(unhex(code) using " + c.Name + ")"
	rows := query(t, conn, "select hex("+text+") = upper(code) and char_length("+text+") = 1, hex(convert("+text+" using utf8mb4)) from json_table('["+
		strings.Join(list, ",")+"]', '$[*]' columns (n for ordinality, code varchar(8) character set ascii path '$')) codes order by n")
	for i, code := range codes {
		if rows[i][0] != "1" && c.MaxLen > 1 {
			continue
		}
		if text, _ := hex.DecodeString(rows[i][1]); len(text) > 0 && (text[0] != '?' || code.slot == '?') {
			code.character, _ = utf8.DecodeRune(text)
		}
		valid = append(valid, code)
	}
	return valid
}

func writeCorrections(t *testing.T, conn *testserver.Conn) {
	var lines []byte
	for _, c := range all {
		if c.form != tabled {
			continue
		}
		base, codes := newCodeTable(c, ""), convertCodes(t, conn, c)
		for i := 0; i < len(codes); i++ {
			first, last := codes[i], i
			if rune(base.runes[first.slot]) == first.character {
				continue
			}
			// A run takes in what happens to be right already. One of no characters takes in invalid codes too.
			for next := i + 1; next < len(codes); next++ {
				code := codes[next]
				if first.character == 0 && code.character != 0 ||
					first.character != 0 && (code.slot-first.slot != next-i || code.character != first.character+rune(next-i)) {
					break
				}
				if rune(base.runes[code.slot]) != code.character {
					last = next
				}
			}
			lines, i = fmt.Appendf(lines, "%s %X %X %X\n", c.Name, first.slot, codes[last].slot, first.character), last
		}
	}
	corrections = string(lines)
	must(t, os.WriteFile("corrections.txt", lines, 0o644))
}

func TestBytesWithoutAMeaningAreKept(t *testing.T) {
	for _, c := range []struct{ set, text, want string }{
		{"cp1251", "a\x98b", "a\U0010FE98b"},
		{"sjis", "\x85\x40a", "\U0010FE85\U0010FE40a"},
		{"gbk", "a\xb0", "a\U0010FEB0"},
		{"ucs2", "\xd8\x3d\x00a", "\U0010FED8\U0010FE3Da"},
		{"ucs2", "\xd8\x3d\xde\x00", "😀"},
		{"utf32", "\x00\x00\xd8\x00", "\U0010FE00\U0010FE00\U0010FED8\U0010FE00"},
	} {
		if got := Named(c.set).AppendUTF8(nil, []byte(c.text)); string(got) != c.want {
			t.Errorf("%s %X gives %+q, not %+q", c.set, c.text, got, c.want)
		}
	}
}

func FuzzConversionGivesUTF8(f *testing.F) {
	f.Add([]byte("plain text \x8f\xb0\xa1\x81\x30\x81\x30\xfe\x39\xfe\x39\xd8\x00"))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, c := range all {
			if got := c.AppendUTF8(nil, text); !c.IsVerbatim() && (!utf8.Valid(got) || len(got) > 4*len(text)) {
				t.Errorf("%s %X gives %+q", c.Name, text, got)
			}
		}
	})
}

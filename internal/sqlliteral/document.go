package sqlliteral

import (
	"bytes"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// casts holds the SQL on either side of a typed value's text.
var casts = [256][2]string{
	change.TypedDate: {"CAST(", " AS DATE)"}, change.TypedTime: {"CAST(", " AS TIME(6))"}, change.TypedDateTime: {"CAST(", " AS DATETIME(6))"},
	change.TypedDecimal: {"CAST(", " AS DECIMAL(65, "}, change.TypedDouble: {"(", " * 1e0)"}, change.TypedBytes: {"FROM_BASE64(", ")"},
}

var structure = [256]string{'{': "JSON_OBJECT(", '[': "JSON_ARRAY(", '}': ")", ']': ")", ',': ", ", ':': ", "}

// TypedDocument appends the expression that builds a MySQL document which has a change.TypedMark.
func TypedDocument(dst, document []byte) []byte {
	for len(document) > 0 {
		if sql := structure[document[0]]; sql != "" {
			dst, document = append(dst, sql...), document[1:]
			continue
		}
		var letter byte
		if document[0] == change.TypedMark && len(document) > 2 {
			letter, document = document[1], document[2:]
		}
		var value []byte
		switch value, document = jsonw.CutScalar(document); {
		case bytes.HasPrefix(document, []byte(":")):
			dst = append(ReadableMySQLText(append(dst, "JSON_UNQUOTE("...), value), ')')
		case letter == 0:
			dst = append(ReadableMySQLText(append(dst, "CAST("...), value), " AS JSON)"...)
		case letter == change.TypedTime && isLong(value):
			dst = append(ReadableMySQLText(append(dst, "CAST(JSON_QUOTE(CONCAT(CAST("...), bytes.Trim(value, `"`)), " AS TIME(6)))) AS JSON)"...)
		default:
			dst = append(ReadableMySQLText(append(append(dst, "CAST("...), casts[letter][0]...), bytes.Trim(value, `"`)), casts[letter][1]...)
			if _, fraction, _ := bytes.Cut(value, []byte(".")); letter == change.TypedDecimal {
				dst = append(jsonw.Int(dst, int64(len(fraction))), "))"...)
			}
			dst = append(dst, " AS JSON)"...)
		}
	}
	return dst
}

// isLong reports whether a time has 32 hours or more, which the server would change on its way into a document.
func isLong(quoted []byte) bool {
	hours, _, _ := bytes.Cut(bytes.TrimLeft(quoted, `"-`), []byte(":"))
	return len(hours) > 2 || string(hours) >= "32"
}

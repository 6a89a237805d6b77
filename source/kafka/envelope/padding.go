package envelope

import (
	"cmp"
	"crypto/md5"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// placeholdersOf returns, shortest first, the JSON that Debezium makes of its placeholder for each type of column.
func placeholdersOf(setting string) (forms [][]byte) {
	raw := []byte(cmp.Or(setting, "__debezium_unavailable_value"))
	if digits, found := strings.CutPrefix(setting, "hex:"); found {
		raw, _ = hex.DecodeString(digits)
	}
	text, id := jsonw.Name(nil, strings.ToValidUTF8(string(raw), "\uFFFD")), md5.Sum(raw)
	id[6], id[8] = id[6]&0x0F|0x30, id[8]&0x3F|0x80
	var numbers []byte
	for i, b := range raw {
		numbers = jsonw.Int(jsonw.Comma(numbers, i), int64(int8(b)))
	}
	pairs, binary := fmt.Sprintf("{%s:%[1]s}", text), jsonw.Base64(nil, raw)
	forms = [][]byte{
		text, binary, jsonw.Base64URL(nil, raw), jsonw.Hex(nil, raw), []byte(pairs), jsonw.Name(nil, pairs),
		fmt.Appendf(nil, "[%s]", text), fmt.Appendf(nil, "[%s]", binary), fmt.Appendf(nil, "[%s]", numbers),
		fmt.Appendf(nil, `["%x-%x-%x-%x-%x"]`, id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
	}
	slices.SortFunc(forms, func(x, y []byte) int { return len(x) - len(y) })
	return forms
}

// couldPad reports whether Debezium might have written a value for a column that it had none for.
func (f *field) couldPad(value []byte) bool {
	switch {
	case isAbsent(value), string(value) == f.SchemaDefault:
		return true
	case f.Nullable:
		return false
	case f.Form == asText, f.Form == asBase64:
		return string(value) == `""` || string(value) == `"{}"` || string(value) == `"00000000-0000-0000-0000-000000000000"`
	case value[0] == '{', value[0] == '"': // each mode has a zero of its own
		return true
	}
	return string(value) == "0" || string(value) == "0.0" || string(value) == "false" || string(value) == "[]"
}

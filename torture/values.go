package main

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const null = testserver.Null

// dialect is the SQL of a server.
type dialect int

const (
	postgres dialect = iota
	mysql
)

func dialectOf(server *testserver.Database) dialect {
	if server.Kind == testserver.Postgres {
		return postgres
	}
	return mysql
}

// spelling says who has written a value.
type spelling int

const (
	byPostgres  = spelling(postgres)
	byMySQL     = spelling(mysql)
	byJSON      = byMySQL + 1
	byCockroach = byMySQL + 2
)

// kind is a type of column. Its values are kept as canonical text, in which equal values are spelt alike.
type kind struct {
	// declared is its type in each dialect, and wider one to which DDL may change it.
	declared, wider [2]string
	random          func(*rand.Rand) string
	// canonical is nil if all spell a value alike. It returns what it cannot read as it is.
	canonical func(text string, by spelling) string
	// takesDefault says that both dialects let such a column have a constant default.
	takesDefault bool
}

var (
	bigint  = &kind{declared: [2]string{"bigint", "bigint"}, random: integer(64), takesDefault: true}
	varchar = &kind{declared: [2]string{"varchar(40)", "varchar(40)"}, wider: [2]string{"varchar(300)", "varchar(300)"}, random: shortText, takesDefault: true}
	// Its large values do not compress, so PostgreSQL stores them apart and leaves them out of updates.
	largeText = &kind{declared: [2]string{"text", "mediumtext"}, random: func(r *rand.Rand) string {
		return shortText(r) + base64.StdEncoding.EncodeToString(randomBytes(r))
	}}
	binary = &kind{declared: [2]string{"bytea", "mediumblob"}, random: func(r *rand.Rand) string { return hex.EncodeToString(randomBytes(r)) }, canonical: canonicalBytes}

	kinds = []*kind{
		bigint, varchar, largeText, binary,
		{declared: [2]string{"smallint", "smallint"}, wider: [2]string{"int", "int"}, random: integer(16), takesDefault: true},
		{declared: [2]string{"int", "int"}, wider: [2]string{"bigint", "bigint"}, random: integer(32), takesDefault: true},
		{declared: [2]string{"boolean", "boolean"}, random: oneOf("0", "1"), canonical: canonicalBoolean, takesDefault: true},
		{declared: [2]string{"numeric(30,6)", "decimal(30,6)"}, random: randomDecimal, canonical: canonicalDecimal, takesDefault: true},
		{declared: [2]string{"double precision", "double"}, random: randomFloat, canonical: canonicalFloat},
		{declared: [2]string{"date", "date"}, random: moment(1600, 9999, time.DateOnly), takesDefault: true},
		{declared: [2]string{"timestamp", "datetime(6)"}, random: moment(1600, 9999, timestampLayout), canonical: canonicalTimestamp},
		{declared: [2]string{"timestamptz", "timestamp(6)"}, random: moment(1971, 2037, timestampLayout), canonical: canonicalTimestamp},
		{declared: [2]string{"jsonb", "json"}, random: randomDocument, canonical: canonicalDocument},
		{declared: [2]string{"mood", "enum('calm','cross','élan')"}, random: oneOf("calm", "cross", "élan")},
		{declared: [2]string{"uuid", "char(36)"}, random: func(r *rand.Rand) string {
			return fmt.Sprintf("%08x-0000-4000-8000-%012x", r.Uint32(), r.Uint64()>>16)
		}},
	}
)

// createMood makes the one type that PostgreSQL lacks.
const createMood = "create type mood as enum ('calm', 'cross', 'élan')"

func (k *kind) read(text string, by spelling) string {
	if text == null || k.canonical == nil {
		return text
	}
	return k.canonical(text, by)
}

func (k *kind) literal(value string, d dialect) string {
	switch {
	case value == null:
		return "null"
	case k == binary && d == postgres:
		return `'\x` + value + "'"
	case k == binary:
		return "x'" + value + "'"
	case d == mysql:
		value = strings.ReplaceAll(value, `\`, `\\`)
	}
	return "'" + strings.ReplaceAll(value, "'", "''") + "'"
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func oneIn(r *rand.Rand, n int) bool { return r.IntN(n) == 0 }

func oneOf(values ...string) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return pick(r, values) }
}

func integer(bits int) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		n := pick(r, []int64{math.MinInt64, math.MaxInt64, 0, int64(r.Uint64()), int64(r.Uint64()) >> r.IntN(bits)})
		return strconv.FormatInt(n>>(64-bits), 10)
	}
}

func shortText(r *rand.Rand) string {
	var text strings.Builder
	for range r.IntN(9) {
		text.WriteString(pick(r, []string{"a", "Bc", "null", "0", " ", "'", `"`, `\`, "\n", "\t", ",", "%", "é", "水", "🌊"}))
	}
	return text.String()
}

func randomBytes(r *rand.Rand) []byte {
	data := make([]byte, r.IntN(24))
	if oneIn(r, 40) {
		data = make([]byte, 2500+r.IntN(6000))
	}
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	return data
}

func canonicalBytes(text string, by spelling) string {
	switch by {
	case byMySQL:
		return hex.EncodeToString([]byte(text))
	case byJSON:
		if data, err := base64.StdEncoding.DecodeString(text); err == nil {
			return hex.EncodeToString(data)
		}
	}
	return strings.TrimPrefix(text, `\x`)
}

func canonicalBoolean(text string, _ spelling) string {
	switch text {
	case "t", "true":
		return "1"
	case "f", "false":
		return "0"
	}
	return text
}

func randomDecimal(r *rand.Rand) string {
	return canonicalDecimal(fmt.Sprintf("%s.%06d", integer(64)(r), r.IntN(1e6)), byJSON)
}

func canonicalDecimal(text string, _ spelling) string {
	if number, ok := new(big.Rat).SetString(text); ok {
		if digits, exact := number.FloatPrec(); exact {
			return number.FloatString(digits)
		}
	}
	return text
}

func randomFloat(r *rand.Rand) string {
	return strconv.FormatFloat(r.NormFloat64()*math.Pow10(r.IntN(40)-20), 'g', -1, 64)
}

func canonicalFloat(text string, _ spelling) string {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return strconv.FormatFloat(number, 'g', -1, 64)
	}
	return text
}

const timestampLayout = "2006-01-02 15:04:05.999999"

func moment(firstYear, lastYear int, layout string) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		year := firstYear + r.IntN(lastYear-firstYear)
		return time.Date(year, 1, 1+r.IntN(365), 0, 0, r.IntN(86400), 1000*r.IntN(1e6), time.UTC).Format(layout)
	}
}

func canonicalTimestamp(text string, _ spelling) string {
	bare := strings.Replace(strings.TrimSuffix(strings.TrimSuffix(text, "Z"), "+00"), "T", " ", 1)
	if at, err := time.Parse(timestampLayout, bare); err == nil {
		return at.Format(timestampLayout)
	}
	return text
}

func randomDocument(r *rand.Rand) string {
	text, _ := json.Marshal(map[string]any{"n": r.Int32(), "list": []any{shortText(r), nil, oneIn(r, 2)}}) // these cannot fail
	return string(text)
}

func canonicalDocument(text string, _ spelling) string {
	var document any
	if json.Unmarshal([]byte(text), &document) != nil {
		return text
	}
	sorted, _ := json.Marshal(document) // it has just been read
	return string(sorted)
}

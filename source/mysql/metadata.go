package mysql

import (
	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/wire"
	"github.com/tailrace-cdc/tailrace/source/mysql/charset"
)

// loggedColumn is a column as a table map gives it.
type loggedColumn struct {
	code       byte
	compressed bool
	// typed is Config.TypedJSON.
	typed bool
	// size is a string's greatest length, the bytes in a blob's length or in an enum or set, a decimal's precision,
	// or a number of bits.
	size int
	// scale is the digits after the point, of a decimal or of seconds.
	scale    int
	nullable bool

	// The rest is zero unless the server logs it, as binlog_row_metadata decides.
	signed, unsigned bool
	// signBit is the bit that is the column's if a YEAR has one too.
	signBit bool
	charset *charset.Charset
	name    []byte
	labels  [][]byte
	// shape is the place of a spatial type in shapes, plus one.
	shape      int
	dimensions int
	// keyPart is the column's place in the primary key, plus one.
	keyPart int
}

// MariaDB's types for COMPRESSED columns.
const (
	compressedBlobType    = 140
	compressedVarcharType = 141
)

// The fields of a table map's optional metadata. Those of labels are for enums and sets.
const (
	signednessField          = 1
	defaultCharsetField      = 2
	charsetsField            = 3
	namesField               = 4
	setLabelsField           = 5
	enumLabelsField          = 6
	shapesField              = 7
	keyField                 = 8
	prefixedKeyField         = 9
	defaultLabelCharsetField = 10
	labelCharsetsField       = 11
	dimensionsField          = 13
)

// readLoggedColumns reads what follows the table's name in a table map.
func readLoggedColumns(r *wire.Reader, mariaDB bool) (columns []loggedColumn, ok bool) {
	codes, metadata := packedBytes(r), wire.Reader{Rest: packedBytes(r)}
	columns = make([]loggedColumn, len(codes))
	for i, code := range codes {
		columns[i].readType(code, &metadata)
	}
	if nullable := r.Take((len(codes) + 7) / 8); !r.Failed {
		for i := range columns {
			columns[i].nullable = hasBit(nullable, i)
		}
	}
	for ok = !metadata.Failed && len(metadata.Rest) == 0; ok && len(r.Rest) > 0; {
		field, body := r.Byte(), wire.Reader{Rest: packedBytes(r)}
		readOptionalField(field, &body, columns, mariaDB)
		ok = !body.Failed
	}
	return columns, ok && !r.Failed
}

func packedBytes(r *wire.Reader) []byte { return r.Take(int(packedInt(r))) }

func (c *loggedColumn) readType(code byte, metadata *wire.Reader) {
	switch c.code = code; code {
	case compressedBlobType:
		c.code, c.compressed, c.size = gomysql.MYSQL_TYPE_BLOB, true, int(metadata.Byte())
	case compressedVarcharType:
		c.code, c.compressed, c.size = gomysql.MYSQL_TYPE_VARCHAR, true, int(metadata.Little(2))
	case gomysql.MYSQL_TYPE_FLOAT, gomysql.MYSQL_TYPE_DOUBLE, gomysql.MYSQL_TYPE_BLOB, gomysql.MYSQL_TYPE_JSON,
		gomysql.MYSQL_TYPE_GEOMETRY, gomysql.MYSQL_TYPE_VECTOR:
		c.size = int(metadata.Byte())
	case gomysql.MYSQL_TYPE_TIME2, gomysql.MYSQL_TYPE_DATETIME2, gomysql.MYSQL_TYPE_TIMESTAMP2:
		c.scale = int(metadata.Byte())
	case gomysql.MYSQL_TYPE_VARCHAR:
		c.size = int(metadata.Little(2))
	case gomysql.MYSQL_TYPE_NEWDECIMAL:
		c.size, c.scale = int(metadata.Byte()), int(metadata.Byte())
	case gomysql.MYSQL_TYPE_BIT:
		c.size = int(metadata.Byte()) + 8*int(metadata.Byte())
	case gomysql.MYSQL_TYPE_STRING:
		// The first byte is the real type, with the length's two high bits folded into it.
		first := metadata.Byte()
		c.code, c.size = first|0x30, int(^first&0x30)<<4|int(metadata.Byte())
	}
}

// readOptionalField reads a field, which has an entry for each column of the types that it is about.
func readOptionalField(field byte, r *wire.Reader, all []loggedColumn, mariaDB bool) {
	var columns []*loggedColumn
	for i := range all {
		if fieldCovers(field, all[i].code, mariaDB) {
			columns = append(columns, &all[i])
		}
	}
	collation := func() *charset.Charset { return charset.OfCollation(int(packedInt(r))) }
	switch field {
	case signednessField:
		readSignedness(r.Rest, columns, mariaDB)
		return
	case keyField, prefixedKeyField:
		for part := 1; len(r.Rest) > 0 && !r.Failed; part++ {
			if i := packedInt(r); i < uint64(len(all)) {
				all[i].keyPart = part
			}
			if field == prefixedKeyField {
				packedInt(r)
			}
		}
		return
	case defaultCharsetField, defaultLabelCharsetField:
		usual := collation()
		for _, c := range columns {
			c.charset = usual
		}
		for len(r.Rest) > 0 {
			if i, set := packedInt(r), collation(); i < uint64(len(columns)) {
				columns[i].charset = set
			}
		}
		return
	}
	for _, c := range columns {
		switch field {
		case charsetsField, labelCharsetsField:
			c.charset = collation()
		case namesField:
			c.name = packedBytes(r)
		case setLabelsField, enumLabelsField:
			for count := packedInt(r); count > 0 && !r.Failed; count-- {
				c.labels = append(c.labels, packedBytes(r))
			}
		case shapesField:
			c.shape = int(r.Byte()) + 1
		case dimensionsField:
			c.dimensions = int(packedInt(r))
		}
	}
}

func fieldCovers(field, code byte, mariaDB bool) bool {
	isCharsets := field == defaultCharsetField || field == charsetsField
	isLabelCharsets := field == defaultLabelCharsetField || field == labelCharsetsField
	if field == namesField {
		return true
	}
	switch code {
	case gomysql.MYSQL_TYPE_TINY, gomysql.MYSQL_TYPE_SHORT, gomysql.MYSQL_TYPE_INT24, gomysql.MYSQL_TYPE_LONG, gomysql.MYSQL_TYPE_LONGLONG,
		gomysql.MYSQL_TYPE_FLOAT, gomysql.MYSQL_TYPE_DOUBLE, gomysql.MYSQL_TYPE_NEWDECIMAL, gomysql.MYSQL_TYPE_YEAR:
		return field == signednessField
	case gomysql.MYSQL_TYPE_STRING, gomysql.MYSQL_TYPE_VARCHAR, gomysql.MYSQL_TYPE_BLOB:
		return isCharsets
	case gomysql.MYSQL_TYPE_VECTOR:
		return isCharsets || field == dimensionsField
	case gomysql.MYSQL_TYPE_GEOMETRY:
		return isCharsets && mariaDB || field == shapesField
	case gomysql.MYSQL_TYPE_ENUM:
		return isLabelCharsets || field == enumLabelsField
	case gomysql.MYSQL_TYPE_SET:
		return isLabelCharsets || field == setLabelsField
	}
	return false
}

// readSignedness takes a bit for each number, the highest first. Releases of MySQL 8.0 differ on whether a YEAR has
// one, so there the bits after a YEAR are not relied on.
func readSignedness(bits []byte, columns []*loggedColumn, mariaDB bool) {
	doubtful := false
	for i, c := range columns[:min(len(columns), 8*len(bits))] {
		doubtful = doubtful || c.code == gomysql.MYSQL_TYPE_YEAR && !mariaDB
		c.signBit = bits[i/8]<<(i%8)&0x80 != 0
		c.unsigned, c.signed = c.signBit && !doubtful, !c.signBit && !doubtful
	}
}

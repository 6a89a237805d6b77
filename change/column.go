package change

// Type says how a column's values are held. A value of any type may also be Null or NotLogged.
type Type uint8

// The column types, each with the kind of Value that carries it.
const (
	Bool         Type = iota + 1 // Scalar: 0 or 1
	Int                          // Scalar: an int64
	Uint                         // Scalar: a uint64
	Float                        // Scalar: the bits of a float64
	Decimal                      // Scalar: the digits at the column's scale; or Span: a literal such as -1.50 or NaN
	Text                         // Span: UTF-8
	Bytes                        // Span
	JSON                         // Span: a JSON document, unless the column is Unchecked
	UUID                         // Span: the canonical text
	Enum                         // Span: the label
	Year                         // Scalar
	Date                         // Scalar: days since 1970; or Span: text that is no calendar date, such as infinity
	Time                         // Scalar: microseconds since midnight, which MySQL lets be negative or exceed a day
	TimeTZ                       // Scalar: a time of day and its offset, which ZonedTime reads
	Timestamp                    // Scalar: microseconds since 1970, in no time zone; or Span, as for Date
	TimestampTZ                  // Scalar: microseconds since 1970 in UTC; or Span, as for Date
	Set                          // Span: the chosen labels, joined by commas
	BitString                    // Span: the digits 0 and 1, the most significant first
	Interval                     // Span: ISO 8601 as PostgreSQL writes it, such as P1Y2M-3DT4.5S; or infinity
	Geometry                     // Span: the SRID in four little-endian bytes, 0 for none, and then the shape's WKB or PostGIS's EWKB
	Vector                       // Span: little-endian float32s
	Array                        // Span: PostgreSQL's text, such as {1,NULL}, whose elements Column.Element describes
	Money                        // Scalar: the amount in the currency's smallest unit, so its digits at the column's scale
	XML                          // Span: UTF-8
	LabelPath                    // Span: an ltree's text
	Lexemes                      // Span: a tsvector's text
	Hstore                       // Span: text that CutPair reads
	Geography                    // Span: as for Geometry
	SparseVector                 // Span: text that SplitSparseVector reads
	Point                        // Span: text that AppendCoordinates reads: x and y
	Line                         // Span: likewise a, b and c, where ax + by + c = 0
	Segment                      // Span: likewise its ends
	Box                          // Span: likewise two opposite corners
	Path                         // Span: likewise its points, in round brackets if it is closed
	Polygon                      // Span: likewise its corners
	Circle                       // Span: likewise its centre and radius
	Opaque                       // Span: the server's text for a type that has no form of its own here
)

// IsMoment reports whether the type is a date or a timestamp.
func (t Type) IsMoment() bool { return t == Date || t == Timestamp || t == TimestampTZ }

// Column describes one column of one version of a table.
type Column struct {
	Name string
	Type Type
	// SQLType is the type as the source spells it.
	SQLType  string
	Nullable bool
	// Bits is the width of an Int, Uint or Float, or of a Vector's elements in the source.
	Bits int
	// Precision is a Decimal's number of digits; with 0, each value has a scale of its own.
	Precision int
	// Scale is the number of digits after the point, of a Decimal, of Money or of a time's seconds.
	Scale  int
	Labels []string
	// Default is the default value, in the text that Batch.Parse reads.
	Default *string
	// DefaultIsCall says that a function, such as now(), gives the default.
	DefaultIsCall bool
	// Length is the most bits of a BitString, or the dimensions of a SparseVector; 0 is any number.
	Length  int
	Element *Column
	// Delimiter separates an Array's elements; 0 is a comma.
	Delimiter byte
	// Unchecked marks a JSON column that can hold any text: MariaDB's check lets some through, and can be turned off.
	Unchecked bool
	// Virtual marks a generated column that is not stored, or that the log never holds.
	Virtual bool
	// Generated marks a column that no statement can set, and Computed also one whose default is an expression that its
	// Declaration lacks.
	Generated, Computed bool
	// Number, unless it is 0, stays the same when a PostgreSQL column is renamed, and is never given to another.
	Number int16
	// Filler is the value, in the same text as Default, that the rows older than a PostgreSQL column have in it.
	Filler   *string
	Declared Declaration
}

// Declaration is a column as its author wrote it, for messages that describe a table. No value depends on it.
type Declaration struct {
	// Type is the name without its lengths: INTEGER UNSIGNED or BOOL in MySQL, int4 or _text in PostgreSQL.
	Type    string `json:"type,omitempty"`
	TypeOID uint32 `json:"-"`
	// Domain says that Type is a PostgreSQL domain. The column's other fields describe the type beneath it.
	Domain  bool   `json:"-"`
	Length  *int   `json:"length,omitempty"`
	Scale   *int   `json:"scale,omitempty"`
	Charset string `json:"charset,omitempty"`
	// Default is the default's expression. In MySQL, a string's is without its quotes.
	Default *string `json:"default,omitempty"`
	// Automatic says that the server fills the column in, as for AUTO_INCREMENT and ON UPDATE.
	Automatic bool   `json:"automatic,omitempty"`
	Comment   string `json:"comment,omitempty"`
}

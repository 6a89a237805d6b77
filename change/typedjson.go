package change

// MySQL's JSON holds values that JSON's text does not tell from strings and numbers. A source that is asked to puts
// TypedMark and one of these letters before each, for a format that rebuilds the document. No JSON has that byte.
const (
	TypedMark = 1

	TypedDate     = 'D'
	TypedTime     = 'T'
	TypedDateTime = 'S'
	TypedDecimal  = 'N'
	// TypedDouble is one with more digits than the server's JSON parser reads exactly.
	TypedDouble = 'F'
	// TypedBytes comes before a string in base 64.
	TypedBytes = 'B'
)

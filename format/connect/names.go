package connect

import (
	"fmt"
	"unicode/utf16"
)

// Adjustment is a way to make names fit Avro.
type Adjustment string

// The values of Debezium's schema.name.adjustment.mode and field.name.adjustment.mode.
const (
	AdjustNone        Adjustment = "none"
	AdjustAvro        Adjustment = "avro"
	AdjustAvroUnicode Adjustment = "avro_unicode"
)

// ForAvro returns an adjustment whose names are fit.
func (a Adjustment) ForAvro() Adjustment {
	if a == AdjustAvroUnicode {
		return a
	}
	return AdjustAvro
}

func (a Adjustment) adjusts() bool { return a == AdjustAvro || a == AdjustAvroUnicode }

func isLetter(c uint16) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isDigit(c uint16) bool  { return '0' <= c && c <= '9' }

// javaChars returns the units in which Debezium counts and replaces characters.
func javaChars(text string) []uint16 { return utf16.Encode([]rune(text)) }

// Apply adjusts a name. Only a schema's may have dots.
func (a Adjustment) Apply(name string, dots bool) string {
	if !a.adjusts() {
		return name
	}
	adjusted := make([]byte, 0, len(name)+1)
	for i, c := range javaChars(name) {
		switch {
		case isLetter(c) || i > 0 && (isDigit(c) || dots && c == '.'):
			adjusted = append(adjusted, byte(c))
		case a == AdjustAvro && isDigit(c):
			adjusted = append(adjusted, '_', byte(c))
		case a == AdjustAvro:
			adjusted = append(adjusted, '_')
		case c <= 0xFF:
			adjusted = fmt.Appendf(adjusted, "_u00%x", c)
		default:
			adjusted = fmt.Appendf(adjusted, "_u%x", c)
		}
	}
	return string(adjusted)
}

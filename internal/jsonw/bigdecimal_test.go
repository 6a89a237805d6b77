package jsonw

import "testing"

func TestAsBigDecimal(t *testing.T) {
	for plain, want := range map[string]string{
		"0": "0", "-1.50": "-1.50", "0.000000": "0.000000", "0.000001": "0.000001", "10.00000001": "10.00000001",
		"0.0000000": "0E-7", "0.0000001": "1E-7", "-0.0000000120": "-1.20E-8",
	} {
		if got := string(AsBigDecimal([]byte("0."+plain), 2)); got != "0."+want {
			t.Errorf("%s gives %s, want %s", plain, got[2:], want)
		}
	}
}

func TestExpandDoubles(t *testing.T) {
	for document, want := range map[string]string{
		`1.8446744073709552E19`:            `18446744073709551616`,
		`{"1.0E7\"":[-1.23456785E7,1.50]}`: `{"1.0E7\"":[-12345678.5,1.50]}`,
		`["\\",1.0E7,"1.0E7",true]`:        `["\\",10000000,"1.0E7",true]`,
		`[9.765625E-4,1.0E-7]`:             `[0.0009765625,0.0000000999999999999999954748111825886258685613938723690807819366455078125]`,
	} {
		text, dst := []byte(document), make([]byte, 0, 256)
		allocations := testing.AllocsPerRun(1, func() { dst = ExpandDoubles(dst[:0], text) })
		if string(dst) != want || !HasExponent(text) || allocations > 0 {
			t.Errorf("%s gives %s in %v allocations, want %s", document, dst, allocations, want)
		}
	}
	if HasExponent([]byte(`{"E":"1E5 .E",  "e":1.5}`)) {
		t.Error("text is taken for an exponent")
	}
}

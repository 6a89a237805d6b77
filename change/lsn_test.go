package change

import "testing"

func TestParseLSN(t *testing.T) {
	for text, want := range map[string]uint64{
		"16/B374D848": 0x16B374D848, "ffffffff/a": 0xFFFFFFFF0000000A, "0/10 0/8 1700000000": 16, "": 0, "12": 0, "binlog.000001:4 anchor=1/2": 0,
	} {
		if got := ParseLSN(text); got != want || ParseLSN([]byte(text)) != want {
			t.Errorf("%q gives %x", text, got)
		}
	}
}

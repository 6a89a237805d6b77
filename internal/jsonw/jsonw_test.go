package jsonw

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func TestIntegersEqualStrconv(t *testing.T) {
	random := seeded()
	numbers := []uint64{0, math.MaxUint64, math.MaxInt64, 1 << 63}
	for _, power := range Powers {
		numbers = append(numbers, uint64(power-1), uint64(power), uint64(power+1))
	}
	for range 100_000 {
		numbers = append(numbers, random.Uint64()>>random.IntN(64))
	}
	for _, n := range numbers {
		if got, want := string(Uint([]byte("x"), n)), "x"+strconv.FormatUint(n, 10); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		if got, want := string(Int(nil, -int64(n))), strconv.FormatInt(-int64(n), 10); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestStringsReadBack(t *testing.T) {
	random, pieces := seeded(), []string{"a", "plain words", `"`, `\`, "\x00", "\x1f", "\n", " ", "!", "#", "]", "\x7f", "é", "€", "😀", "\uFFFD", "\xff", "\xe2\x82"}
	for range 50_000 {
		var text string
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		written, valid := String(nil, []byte(text))
		if valid != utf8.ValidString(text) {
			t.Fatalf("%q is called valid: %t", text, valid)
		}
		for _, form := range []string{string(written), string(EscapeSurrogates(bytes.Clone(written), 0))} {
			var read string
			if err := json.Unmarshal([]byte(form), &read); valid && (err != nil || read != text) {
				t.Fatalf("%q was written as %s: %v", text, form, err)
			}
		}
	}
}

// The expected text is what Kafka Connect's JSON converter writes.
func TestSpellingIsJavas(t *testing.T) {
	text, _ := String(nil, []byte("é😀\x1f/\b\u2028"))
	for got, want := range map[string]string{
		string(EscapeSurrogates(text, 0)):             "\"é\\uD83D\\uDE00\\u001F/\\b\u2028\"",
		string(Float(nil, 100, 32)):                   "100.0",
		string(Float(nil, 1e20, 64)):                  "1.0E20",
		string(Float(nil, 1e-5, 64)):                  "1.0E-5",
		string(Float(nil, 12345678, 64)):              "1.2345678E7",
		string(Float(nil, 0.0015, 64)):                "0.0015",
		string(Float(nil, float64(float32(1.1)), 32)): "1.1",
		string(Float(nil, math.Copysign(0, -1), 64)):  "-0.0",
		string(Float(nil, math.Inf(-1), 64)):          `"-Infinity"`,
		string(Float(nil, math.NaN(), 32)):            `"NaN"`,
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFloatsReadBack(t *testing.T) {
	random := seeded()
	for range 50_000 {
		var read float64
		f := math.Float64frombits(random.Uint64())
		if random.IntN(2) == 0 {
			f = float64(random.IntN(1e9)) / float64(Powers[random.IntN(12)])
		}
		if written := Float(nil, f, 64); !math.IsNaN(f) && (json.Unmarshal(written, &read) != nil || read != f) {
			t.Fatalf("%v was written as %s", f, written)
		}
	}
}

func readTwosComplement(t *testing.T, written []byte) *big.Int {
	raw, err := base64.StdEncoding.DecodeString(strings.Trim(string(written), `"`))
	if err != nil || len(raw) == 0 || len(raw) > 1 && raw[0] == byte(int8(raw[1])>>7) {
		t.Fatalf("%s is not a number in the fewest bytes: %v", written, err)
	}
	n := new(big.Int).SetBytes(raw)
	return n.Sub(n, new(big.Int).Lsh(big.NewInt(int64(raw[0]>>7)), uint(8*len(raw))))
}

func TestDecimalsAreExact(t *testing.T) {
	random, unscaler := seeded(), new(Unscaler)
	for range 20_000 {
		digits, scale := (random.Int64N(2e18)-1e18)>>random.IntN(62), random.IntN(19)
		if got := readTwosComplement(t, TwosComplement(nil, digits)); got.Int64() != digits {
			t.Fatalf("%d was written as %s", digits, got)
		}
		literal, more := Decimal(nil, digits, scale), random.IntN(40)
		written, exact := unscaler.Append(nil, literal, scale+more)
		if want := strconv.FormatInt(digits, 10) + strings.Repeat("0", more); !exact || digits != 0 && readTwosComplement(t, written).String() != want {
			t.Fatalf("%s at scale %d was written as %s, want %s", literal, scale+more, written, want)
		}
	}
	for _, c := range []struct {
		literal string
		scale   int
		want    string
	}{{"1200", -2, `"DA=="`}, {"0", -2, `"AA=="`}, {"-0.00", 2, `"AA=="`}, {"1.2300", 2, `"ew=="`}, {"1.234", 2, ""}, {"1250", -2, ""}} {
		if got, _ := unscaler.Append(nil, []byte(c.literal), c.scale); string(got) != c.want {
			t.Errorf("%s at scale %d gives %s, want %s", c.literal, c.scale, got, c.want)
		}
	}
}

func TestTimes(t *testing.T) {
	random := seeded()
	for range 20_000 {
		micros := random.Int64N(3e17) - 6e16
		if got, want := string(Timestamp(nil, micros, 6)), time.UnixMicro(micros).UTC().Format("2006-01-02T15:04:05.000000"); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	for got, want := range map[string]string{
		string(Date(nil, 3789424)):                    "+12345-02-03",
		string(Date(nil, -719529)):                    "-0001-12-31",
		string(Clock(nil, -3020399000000, 0)):         "-838:59:59",
		string(Clock(nil, 86400e6, ShortestFraction)): "24:00:00",
		string(Clock(nil, 1500000, ShortestFraction)): "00:00:01.5",
		string(Clock(nil, 1500000, 3)):                "00:00:01.500",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestShortDecimalsAndPaddingEqualTheLibrarys(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 100_000 {
		f := float64(r.Int64N(Powers[1+r.IntN(13)])-5) / float64(Powers[r.IntN(9)])
		if want := strconv.FormatFloat(f, 'f', -1, 64); math.Abs(f) >= 1e-3 && math.Abs(f) < 1e7 && strings.TrimSuffix(string(Float(nil, f, 64)), ".0") != want {
			t.Fatalf("%s gives %s", want, Float(nil, f, 64))
		}
		n, width := r.Uint64()>>r.IntN(64), r.IntN(21)
		if got, want := Padded([]byte("x"), n, width), "x"+fmt.Sprintf("%020d", n)[20-width:]; string(got) != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

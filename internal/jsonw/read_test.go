package jsonw

import (
	"math/rand/v2"
	"testing"
)

func TestUnquoteUndoesString(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("abu0\"\\/,}]\n\x00\x1f\x7fé€😀")
	var buffer []byte
	for range 2000 {
		text := make([]rune, random.IntN(24))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		value, rest := CutScalar(append(EscapeSurrogates(Name(nil, string(text)), 0), `,"next"`...))
		if got := Unquote(&buffer, value); string(got) != string(text) || string(rest) != `,"next"` {
			t.Fatalf("%q reads back as %q, followed by %q", string(text), got, rest)
		}
	}
}

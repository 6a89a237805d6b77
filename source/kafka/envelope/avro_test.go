package envelope

import (
	"context"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

func TestAKeyOfBytesAloneHasNoLength(t *testing.T) {
	registry := func(context.Context, int) (string, error) { return `"bytes"`, nil }
	d, _ := NewDecoder(t.Context(), Config{Registry: registry}, change.MySQL, nil, nil)
	if json, _, err := d.unframe(nil, []byte("\x00\x00\x00\x00\x01abc")); err != nil || string(json) != `"YWJj"` {
		t.Errorf("got %s, %v", json, err)
	}
}

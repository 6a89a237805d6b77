package mysql

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/wire"
)

func TestSessionIsReadPastMariaDBsCollations(t *testing.T) {
	s := readSession(wire.Reader{Rest: []byte("\x83\x01\x2d\x00\x00\x09" + "\x05\x06+05:30" + "\x82\x02")})
	if s.TimeZone != "+05:30" || !s.unfinished {
		t.Errorf("got the zone %q, and unfinished %t", s.TimeZone, s.unfinished)
	}
}

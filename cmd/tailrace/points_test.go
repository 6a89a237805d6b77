package main

import (
	"strings"
	"testing"
	"time"
)

func TestPointsAsPeopleWriteThem(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"-2h": "2026-03-10T10:00:00Z", "-3d": "2026-03-07T12:00:00Z", "-1d12h": "2026-03-09T00:00:00Z",
		"2026-03-01T14:00:00+02:00": "2026-03-01T12:00:00Z", "2026-03-01 12:00:00.25+00": "2026-03-01T12:00:00.25Z", "2026-03-01t12:00z": "2026-03-01T12:00:00Z",
		"binlog.000042:157": "binlog.000042:157", "0-1-23": "0-1-23", "0/15456D0": "0/15456D0",
		"2026-03-01 12:00:00": "with its zone", "2026-03-01": "with its zone", "2026-02-30T00:00:00Z": "with its zone",
		"2h": "minus sign", "-2 hours": "bad value", "yesterday": "bad value",
	} {
		point, err := parsePoint(text, now)
		if err == nil && point.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %s and %v, want %s", text, point, err, want)
		}
	}
}

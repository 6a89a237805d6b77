package main

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/route"
)

func TestAnOptionOfAnotherFormatIsRefusedByName(t *testing.T) {
	for _, chosen := range formats {
		// Sources and sinks may share a key, as long as each of them has it once.
		takers := map[string][]string{}
		for _, o := range chosen.allOptions() {
			earlier, seen := takers[o.key]
			only := strings.Fields(o.only)
			if seen && (len(earlier) == 0 || len(only) == 0 || slices.ContainsFunc(only, func(end string) bool { return slices.Contains(earlier, end) })) {
				t.Errorf("%s has the option %s twice", chosen.name, o.key)
			}
			takers[o.key] = append(earlier, only...)
		}
	}
	bare := format{"bare", func(*settings, string) formatSetup { return formatSetup{routes: new(route.Config)} }}
	err := newSettings(bare, "").apply([]string{"topic=t", "tombstones.on.delete=false"}, "mysql", "kafka")
	if !errors.Is(err, change.ErrConfig) || !strings.Contains(err.Error(), "--with tombstones.on.delete applies only to --format json") {
		t.Errorf("got %v", err)
	}
}

type watermarked struct {
	change.Format
	every time.Duration
}

func (w watermarked) WatermarkInterval() time.Duration { return w.every }

func TestTheScopeChangesWithTablesAndTopics(t *testing.T) {
	of := func(every time.Duration, tables string, with ...string) string {
		s := newSettings(formats[0], "")
		if err := s.apply(with, "mysql", "kafka"); err != nil {
			t.Fatal(err)
		}
		return scope(watermarked{every: every}, []string{tables}, s.format.routes)
	}
	usual := of(1, "a.*")
	if of(0, "a.*") != "" || usual == "" || of(2, "a.*", "partition=ts") != usual {
		t.Errorf("the scope %q depends on more than the tables and topics", usual)
	}
	if slices.Contains([]string{of(1, "b.*"), of(1, "a.*", "topic=t"), of(1, "a.*", `dispatchers={matcher=["a.b"],topic="t"}`)}, usual) {
		t.Error("the scope has stayed the same")
	}
}

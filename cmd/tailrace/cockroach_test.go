package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/cockroach"
)

func buildChangefeed(source, sink, with string) (change.Format, error) {
	s := newSettings(format{setUp: setUpCockroach}, "farm")
	if err := s.apply(strings.Fields(with), source, sink); err != nil {
		return nil, err
	}
	return s.format.build()
}

func TestChangefeedOptionsThatCannotGoTogetherAreNamed(t *testing.T) {
	for with, want := range map[string]string{
		"envelope=row diff":                       "diff cannot go with envelope=row",
		"envelope=row key_in_value":               "key_in_value cannot go with envelope=row",
		"envelope=key_only topic_in_value":        "topic_in_value cannot go with envelope=key_only",
		"envelope=key_only updated":               "updated cannot go with envelope=key_only",
		"enriched_properties=source":              "enriched_properties cannot go with envelope=wrapped",
		"enriched_properties=source,x":            "write enriched_properties=source,schema",
		"envelope=row":                            "envelope=row needs a sink that has keys",
		"headers_json_column_name=h":              "headers_json_column_name needs a sink",
		`extra_headers={"a":"b"}`:                 "extra_headers needs a sink",
		"extra_headers=[]":                        "extra_headers: it must be a JSON object",
		"output-raw-change-event":                 "cannot go with --format cockroach",
		"resolved=-1s":                            "write resolved=",
		"topic=t topic_prefix=p":                  "topic cannot go with topic_name or topic_prefix",
		"initial_scan=no snapshot.mode=initial":   "initial_scan cannot go with snapshot.mode",
		"schema_change_accepted=1000.0000000000":  "goes only with schema_change_policy=stop",
		"schema_change_accepted=2026-01-01T00:00": "is no timestamp",

		"virtual_columns=null enable_output_virtual_generated_column": "virtual_columns cannot go with",
	} {
		if _, err := buildChangefeed("mysql", "file", with); !errors.Is(err, change.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", with, err, want)
		}
	}
}

func TestAChangefeedsTopicsAndResolvedInterval(t *testing.T) {
	for with, want := range map[string]string{
		"": "{table} 0s",
		"full_table_name topic_prefix=a{ resolved":                              "a_u007b_{database}.{schema}.{table} 1s",
		"topic_name=all topic_prefix=a resolved=3s min_checkpoint_frequency=5s": "aall 5s",
		"topic={name} full_table_name resolved=10s":                             "{name} 10s",
	} {
		built, err := buildChangefeed("postgres", "kafka", with)
		if err != nil {
			t.Fatal(err)
		}
		if c := built.(cockroach.Config); string(c.Routes.Topic)+" "+c.Resolved.String() != want {
			t.Errorf("%s: got %s and %s, want %s", with, c.Routes.Topic, c.Resolved, want)
		}
	}
}

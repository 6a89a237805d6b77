package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/format/cockroach"
	"github.com/tailrace-cdc/tailrace/transform"
)

// changefeed is the cockroach format, with the options that are not its encoder's.
type changefeed struct {
	cockroach.Config
	topicName, topicPrefix string
	checkpoints            time.Duration
	virtualColumns         string
	initialScan            string
	policy                 string
	avro                   avroSettings
}

func setUpCockroach(s *settings, name string) formatSetup {
	f := &changefeed{Config: cockroach.New(name)}
	f.Routes.Topic = "" // until it is known whether the user gives one
	return formatSetup{routes: f.Routes, options: f.options(&s.copy.reshaping), build: func() (change.Format, error) { return f.build(s) }}
}

func (f *changefeed) options(reshaping *feed.Reshaping) []option {
	return append([]option{
		{"envelope", "", oneOf(&f.Envelope, cockroach.Wrapped, cockroach.Bare, cockroach.Row, cockroach.KeyOnly, cockroach.Enriched),
			"The shape of a value."},
		{"enriched_properties", "", custom("source,schema", f.setProperties),
			"What `enriched` adds."},
		{"diff", "", boolean(&f.Diff),
			"Whether a value has the old row."},
		{"updated", "", boolean(&f.Updated),
			"Whether a value has its timestamp, as `updated`."},
		{"mvcc_timestamp", "", boolean(&f.MVCCTimestamp),
			"Whether a value has its timestamp, as `mvcc_timestamp`."},
		{"key_in_value", "", boolean(&f.KeyInValue),
			"Whether a value has its key. Lines that hold only values always do."},
		{"topic_in_value", "", boolean(&f.TopicInValue),
			"Whether a value has its table's name. Lines that hold only values always do."},
		{"full_table_name", "", boolean(&f.FullTableName),
			"Whether a topic is named `database.schema.table`."},
		{"topic_name", "", text(&f.topicName, "NAME"),
			"One topic for all tables."},
		{"topic_prefix", "", text(&f.topicPrefix, "TEXT"),
			"What every topic's name begins with."},
		{"resolved", "", custom("true|false|DURATION", f.setResolved).byDefault("`false`"),
			"The time between two resolved timestamps, at least 10 ms. `true` is one second."},
		{"min_checkpoint_frequency", "", custom("DURATION", func(text string) (err error) {
			f.checkpoints, err = parseSpan(text)
			return err
		}).byDefault("`0s`"),
			"A floor for that time."},
		{"initial_scan", "", oneOf(&f.initialScan, "yes", "no", "only").byDefault("`yes`"),
			"CockroachDB's name for `snapshot.mode`: `initial`, `no_data` and `initial_only`."},
		{"schema_change_policy", "", oneOf(&f.policy, "backfill", "nobackfill", "stop").byDefault("`backfill`"),
			"What follows a change of a table's columns."},
		{"schema_change_events", "", either(&reshaping.AnyColumn, "default", "column_changes"),
			"Which changes of columns count."},
		{"schema_change_accepted", "", parsed("TIMESTAMP", &reshaping.Accepted, cockroach.ParseClock),
			"The timestamp up to which the policy `stop` lets them pass."},
		{"virtual_columns", "", oneOf(&f.virtualColumns, "omitted", "null").byDefault("`omitted`"),
			"What becomes of virtual generated columns."},
		{"encode_json_value_null_as_object", "", boolean(&f.JSONNullAsObject),
			"Whether JSON's null is `{\"__crdb_json_null__\": true}`."},
		{"headers_json_column_name", "", text(&f.HeadersColumn, "COLUMN"),
			"A JSON column whose members become headers."},
		{"extra_headers", "", parsed("JSON", &f.ExtraHeaders, cockroach.ParseHeaders),
			"Headers for every message."},
		{"format", "", encodingOf(&f.avro.encoding).byDefault("`json`"),
			"CockroachDB's name for `encoding`."},
		{"avro_schema_prefix", "", text(&f.Avro.Prefix, "TEXT"),
			"The namespace of Avro schemas, and the start of the names of keys and envelopes."},
		{"avro_resolved_subject", "", text(&f.Avro.ResolvedSubject, "NAME").byDefault("`NAME.resolved-value`"),
			"The subject of resolved messages in Avro."},
		{"array.handling.mode", "", either(&f.Avro.ArraysAsText, "list", "string"),
			"`string` writes an array in Avro as text. With `list`, one with several dimensions or other bounds stops the feed."},
	}, f.avro.options("confluent_schema_registry")...)
}

func (f *changefeed) setProperties(text string) error {
	properties := map[string]*bool{"source": &f.Source, "schema": &f.Schema}
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		property := properties[strings.TrimSpace(name)]
		if property == nil {
			return errBadValue
		}
		*property = true
	}
	return nil
}

func (f *changefeed) setResolved(text string) (err error) {
	const usual, least = time.Second, 10 * time.Millisecond
	switch strings.ToLower(text) {
	case "false":
		f.Resolved = 0
	case "true":
		f.Resolved = usual
	default:
		f.Resolved, err = parseSpan(text)
		f.Resolved = max(cmp.Or(f.Resolved, usual), least)
	}
	return err
}

func parseSpan(text string) (time.Duration, error) {
	span, err := time.ParseDuration(text)
	if span < 0 {
		return 0, errBadValue
	}
	return span, err
}

func (f *changefeed) build(s *settings) (_ change.Format, err error) {
	f.Logger = s.logger
	t, scan := &s.transform, map[string]string{"yes": "initial", "no": "no_data", "only": "initial_only"}[f.initialScan]
	switch {
	case f.Routes.Topic != "" && f.topicName+f.topicPrefix != "":
		return nil, change.Configf("--with topic cannot go with topic_name or topic_prefix: write the whole name in topic")
	case f.virtualColumns != "" && t.Virtual != nil:
		return nil, change.Configf("--with virtual_columns cannot go with enable_output_virtual_generated_column: give only one")
	case s.copy.reshaping.Accepted != 0 && f.policy != "stop":
		return nil, change.Configf("--with schema_change_accepted goes only with schema_change_policy=stop: leave it out")
	case t.Split == transform.SplitNone:
		return nil, change.Configf("--with output-raw-change-event cannot go with --format cockroach, whose consumers would keep a row under its old key: leave it out")
	case scan != "" && s.copy.mode != "":
		return nil, change.Configf("--with initial_scan cannot go with snapshot.mode: give only one")
	}
	if f.Routes.Unshared = ""; f.Routes.Topic == "" {
		f.NameTopics(f.topicPrefix, f.topicName, s.source == "postgres")
	}
	if f.Resolved > 0 {
		f.Resolved = max(f.Resolved, f.checkpoints)
	}
	f.Sink = cmp.Or(map[string]string{"-": "sinkless buffer", "file": "cloudstorage"}[s.sink], s.sink)
	s.copy.mode, s.copy.reshaping.Refusal = cmp.Or(scan, s.copy.mode), cockroach.SchemaChangeError
	s.copy.reshaping.Policy = cmp.Or(map[string]feed.Policy{"nobackfill": feed.Warn, "stop": feed.Stop}[f.policy], feed.Copy)
	t.NullVirtual = f.virtualColumns == "null"
	t.Virtual = cmp.Or(t.Virtual, new(t.NullVirtual))
	// Consumers replace the whole row, so a column that a message left out would become NULL.
	f.PartialBefore, t.Unlogged = t.Unlogged == transform.Mark || t.Unlogged == transform.LookUp, cmp.Or(t.Unlogged, transform.LookUp)
	if f.Avro.Registry, err = f.avro.newRegistry(s, f.avro.encoding == encodingAvro, true); err != nil {
		return nil, err
	}
	checked := f.Config
	if s.sink == "webhook" { // which makes them its requests' headers
		checked.ExtraHeaders = nil
	}
	return f.Config, checked.Check(s.valuesOnly)
}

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
		{"envelope", "", oneOf(&f.Envelope, cockroach.Wrapped, cockroach.Bare, cockroach.Row, cockroach.KeyOnly, cockroach.Enriched)},
		{"enriched_properties", "", value{"source,schema", f.setProperties}},
		{"diff", "", boolean(&f.Diff)},
		{"updated", "", boolean(&f.Updated)},
		{"mvcc_timestamp", "", boolean(&f.MVCCTimestamp)},
		{"key_in_value", "", boolean(&f.KeyInValue)},
		{"topic_in_value", "", boolean(&f.TopicInValue)},
		{"full_table_name", "", boolean(&f.FullTableName)},
		{"topic_name", "", text(&f.topicName, "NAME")},
		{"topic_prefix", "", text(&f.topicPrefix, "TEXT")},
		{"resolved", "", value{"true|false|DURATION", f.setResolved}},
		{"min_checkpoint_frequency", "", value{"DURATION", func(text string) (err error) {
			f.checkpoints, err = parseSpan(text)
			return err
		}}},
		{"initial_scan", "", oneOf(&f.initialScan, "yes", "no", "only")},
		{"schema_change_policy", "", oneOf(&f.policy, "backfill", "nobackfill", "stop")},
		{"schema_change_events", "", either(&reshaping.AnyColumn, "default", "column_changes")},
		{"schema_change_accepted", "", parsed("TIMESTAMP", &reshaping.Accepted, cockroach.ParseClock)},
		{"virtual_columns", "", oneOf(&f.virtualColumns, "omitted", "null")},
		{"encode_json_value_null_as_object", "", boolean(&f.JSONNullAsObject)},
		{"headers_json_column_name", "", text(&f.HeadersColumn, "COLUMN")},
		{"extra_headers", "", parsed("JSON", &f.ExtraHeaders, cockroach.ParseHeaders)},
		{"format", "", encodingOf(&f.avro.encoding)},
		{"avro_schema_prefix", "", text(&f.Avro.Prefix, "TEXT")},
		{"avro_resolved_subject", "", text(&f.Avro.ResolvedSubject, "NAME")},
		{"array.handling.mode", "", either(&f.Avro.ArraysAsText, "list", "string")},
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

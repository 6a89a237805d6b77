package main

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
)

// sources and sinks list what --from and --to take. A URL belongs to the first kind that takes it.
var (
	sources = []end[change.Source]{
		{"postgres", "postgres://user@host:port/db", hasPrefix("postgres://", "postgresql://"), setUpPostgresSource},
		{"mysql", "mysql://user@host:port[/db], binlog:DIR", hasPrefix("mysql://", "binlog:"), setUpMySQLSource},
		{"kafka-source", "kafka://host:port/TOPICS", hasPrefix("kafka://"), setUpKafkaSource},
	}
	sinks = []end[change.Sink]{
		{"-", "-", func(url string) bool { return url == "-" }, setUpStream},
		{"bucket", "file:FOLDER/, s3://, gs://, azblob://", isBucket, setUpBucket},
		{"file", "file:PATH", hasPrefix("file:"), setUpFile},
		{"kafka", "kafka://host:port", hasPrefix("kafka://"), setUpKafka},
		{"database", "postgres://…, mysql://…", hasPrefix("postgres://", "postgresql://", "mysql://"), setUpDatabase},
		{"webhook", "https://…", hasPrefix("https://", "http://", "webhook-https://"), setUpWebhook},
		{"nats", "nats://host:port", hasPrefix("nats://"), setUpNATS},
	}
)

// end is a kind of source or sink.
type end[T any] struct {
	// name is what an option's "only" calls it.
	name, form string
	takes      func(url string) bool
	// setUp is also called only to list the options.
	setUp func(*settings) setup[T]
}

// setup is a source or sink that is having its options set.
type setup[T any] struct {
	options []option
	// prepare, if set, comes after all options and before the format is built.
	prepare func() error
	// build comes last, and may change the rest of the feed to suit. It connects to nothing.
	build func(*feedFlags, *feed.Config) (T, error)
}

func setUpAll[T any](kinds []end[T], s *settings) map[string]setup[T] {
	setups := map[string]setup[T]{}
	for _, kind := range kinds {
		setups[kind.name] = kind.setUp(s)
	}
	return setups
}

func findSource(url string) (end[change.Source], error) {
	return findEnd(sources, url, "--from is not a source that Tailrace reads")
}

func findSink(url string) (end[change.Sink], error) {
	return findEnd(sinks, url, "--to is not a sink that Tailrace writes")
}

func findEnd[T any](kinds []end[T], url, refusal string) (end[T], error) {
	i := slices.IndexFunc(kinds, func(kind end[T]) bool { return kind.takes(url) })
	if i < 0 {
		return end[T]{}, change.Configf("%s: write %s", refusal, listForms(kinds))
	}
	return kinds[i], nil
}

func hasPrefix(prefixes ...string) func(string) bool {
	return func(url string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(url, prefix) })
	}
}

func isBucket(url string) bool {
	return hasPrefix("s3://", "gs://", "azblob://")(url) || strings.HasPrefix(url, "file:") && strings.HasSuffix(url, "/")
}

func listForms[T any](kinds []end[T]) string {
	var forms []string
	for _, kind := range kinds {
		forms = append(forms, kind.form)
	}
	return listChoices(forms)
}

func listChoices(choices []string) string {
	last := len(choices) - 1
	return strings.TrimPrefix(strings.Join(choices[:last], ", ")+" or "+choices[last], " or ")
}

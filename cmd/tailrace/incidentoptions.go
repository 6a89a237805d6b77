package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/format/deadletter"
	"github.com/tailrace-cdc/tailrace/internal/kafkaclient"
)

// leastLogCap is one segment of the log, by which the server keeps and removes it.
const leastLogCap = 16 << 20

type incidentSettings struct {
	letters string
	// letterOptions holds the --with of the dead letters' sink.
	letterOptions []string
	logCap        int64
	// checked is feed.Config.RenamesChecked.
	checked string
}

func (s *settings) incidentOptions() []option {
	c := &s.incidents
	return []option{
		{"dead-letter", "", text(&c.letters, "URL"),
			"Where a row that the sink rejects goes. Without one, it stops the feed."},
		{"dead-letter.OPTION", "", custom("VALUE", func(text string) error {
			c.letterOptions = append(c.letterOptions, s.blanks[0]+"="+text)
			return nil
		}),
			"An option of that place."},
		{"slot.max.wal", "postgres", custom("SIZE", func(text string) error {
			var fits bool
			if c.logCap, fits = parseSize(text, leastLogCap, math.MaxInt64); !fits {
				return explainf("give a size of at least 16MiB, such as 50GB")
			}
			return nil
		}).byDefault("no limit"),
			"The most WAL that the slot may hold back, such as `50GB`. Past it the feed drops the slot, and later mends the sink."},
		{"renames.checked", "postgres mysql", text(&c.checked, "POSITION"),
			"Your word that the log which the feed has jumped, up to there, renames nothing out of a filter or mask."},
	}
}

func (s *settings) configureIncidents(f *feedFlags, config *feed.Config) (err error) {
	c := s.incidents
	switch config.LogCap, config.RenamesChecked = c.logCap, c.checked; {
	case f.Name == "" && (c.logCap > 0 || c.letters != ""):
		return change.Configf("--with dead-letter and slot.max.wal are for a feed that keeps its place: give --name")
	case c.letters == "" && c.letterOptions != nil:
		return change.Configf("the options for dead letters have no use without --with dead-letter=URL: add it, or leave them out")
	case c.letters == "":
		return nil
	}
	config.DeadLetters = &feed.DeadLetters{Encode: deadletter.Encoder{Feed: f.Name, Topic: f.Name + ".dead-letters"}.Encode}
	if config.DeadLetters.Sink, err = s.letterSink(f); err != nil {
		return fmt.Errorf("--with dead-letter: %w", err)
	}
	return nil
}

// letterSurroundings gives the dead letters variables of their own, and those options of the feed's that are for them.
func (s *settings) letterSurroundings(sharesBrokers bool) surroundings {
	around := s.surroundings
	around.resolver.Env = func(name string) (string, bool, error) {
		value := s.getenv("DEAD_LETTER_" + name)
		if value == "" && sharesBrokers {
			value = s.getenv(name)
		}
		return value, value != "", nil
	}
	around.current = func() (letters feedFlags, _ error) {
		f, err := s.current()
		if sharesBrokers {
			letters.With = slices.Clone(f.With)
		}
		for _, pair := range f.With {
			if key, text, _ := cutOption(pair); key == "dead-letter" {
				letters.To = text
			} else if own, isOwn := strings.CutPrefix(strings.TrimSpace(pair), "dead-letter."); isOwn {
				letters.With = append(letters.With, own)
			}
		}
		return letters, err
	}
	return around
}

// letterSink builds the sink as that of a feed of its own, in plain JSON.
func (s *settings) letterSink(f *feedFlags) (change.Sink, error) {
	flags := &feedFlags{From: f.From, To: s.incidents.letters, Name: f.Name + ".dead-letters", State: f.State, Format: "json"}
	kind, err := findSink(flags.To)
	switch {
	case err != nil, kind.name == "database":
		return nil, change.Configf("it takes a file, a folder, a bucket, Kafka, NATS or a webhook: write a URL as for --to, such as file:rejected.jsonl")
	case flags.To == f.To && kind.name != "kafka":
		return nil, change.Configf("it is the feed's own sink: give another place")
	}
	json, _ := findFormat(flags.Format)
	own := newSettings(json, flags.Name)
	shares := flags.To == f.To // credentials go to no other brokers
	own.surroundings, own.timeout = s.letterSurroundings(shares), s.timeout
	if shares {
		own.kafka = s.kafka
	}
	// A transaction would stay open for as long as the feed's own.
	own.kafka.AtLeastOnce = true
	if err := own.apply(s.incidents.letterOptions, s.source, kind.name); err != nil {
		return nil, err
	}
	format, err := own.format.build()
	config := feed.Config{Format: format}
	sink, sinkErr := own.sinks[kind.name].build(flags, &config)
	if errors.Is(sinkErr, kafkaclient.ErrNoAccount) {
		return nil, change.Configf("%w: give kafka://USER@host:port and set DEAD_LETTER_KAFKA_PASSWORD, or give dead-letter.sasl.jaas.config", kafkaclient.ErrNoAccount)
	}
	if err = cmp.Or(err, sinkErr); err == nil && config.Format == nil {
		err = change.Configf("its letters are JSON: leave out dead-letter.file_format")
	}
	return sink, err
}

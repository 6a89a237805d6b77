package nats

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/percent"
)

var inSubject = percent.Printable("*>$")

// subjectOf keeps a topic's name from being a wildcard or a system subject, and from having an empty token.
func subjectOf(topic string) string {
	tokens := strings.Split(inSubject.Escape(topic), ".")
	for i, token := range tokens {
		if token == "" {
			tokens[i] = "%"
		}
	}
	return strings.Join(tokens, ".")
}

// underName returns the subjects of Debezium's topics.
func (c *client) underName() []string {
	name := subjectOf(c.config.Feed)
	return []string{name, name + ".>"}
}

// findStream returns nil if no stream has the subject.
func (c *client) findStream(subject string) (found *jetstream.StreamConfig, err error) {
	err = c.ask("look for the stream of "+subject+" in", func(ctx context.Context) error {
		name, err := c.api.StreamNameBySubject(ctx, subject)
		if err == nil {
			found, err = c.readStream(ctx, name)
		}
		return unlessMissing(err)
	})
	if found != nil && (found.NoAck || found.Sealed) {
		return nil, change.Configf("the stream %s is sealed or sends no acks, so nothing can be delivered to it: give its subjects to another stream", found.Name)
	}
	return found, err
}

func (c *client) readStream(ctx context.Context, name string) (*jetstream.StreamConfig, error) {
	stream, err := c.api.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	return &stream.CachedInfo().Config, nil
}

func unlessMissing(err error) error {
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}

// streamOf returns the stream that has a subject. If none has, it gives the feed's own these subjects, which include it.
func (c *client) streamOf(subject string, claim ...string) (*jetstream.StreamConfig, error) {
	own, err := c.findStream(subject)
	if own != nil || err != nil {
		return own, err
	}
	name, description := c.config.Stream, "Tailrace's feed "+c.config.Feed
	if err := c.ask("look for the stream "+name+" in", func(ctx context.Context) (err error) {
		own, err = c.readStream(ctx, name)
		return unlessMissing(err)
	}); err != nil {
		return nil, err
	}
	store := c.api.UpdateStream
	if own == nil {
		// Without limits nothing is dropped. With one that is set later, a full stream refuses and keeps what it has.
		store, own = c.api.CreateStream, &jetstream.StreamConfig{
			Name: name, Description: description, Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew,
			Replicas: c.config.Replicas, Duplicates: c.config.Window,
		}
	} else if own.Description != description {
		return nil, change.Configf("no stream has the subject %s, and the stream %s is not this feed's to change: add the subject to it, "+
			"or choose others with --with topic, or another stream with --with nats.stream", subject, name)
	}
	own.Subjects = slices.Concat(own.Subjects, claim)
	return own, c.ask("give the stream "+name+" the subject "+subject+" in", func(ctx context.Context) error {
		_, err := store(ctx, *own)
		return err
	})
}

// covers reports whether one of a stream's subjects is this one, or ends in > and has it. Others are the server's to match.
func covers(subjects []string, subject string) bool {
	return slices.ContainsFunc(subjects, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, ">")
		return pattern == subject || open && strings.HasPrefix(subject, prefix)
	})
}

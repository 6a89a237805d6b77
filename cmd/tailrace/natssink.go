package main

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/sink/nats"
)

func setUpNATS(s *settings) setup[change.Sink] {
	var c nats.Config
	return setup[change.Sink]{
		options: append([]option{
			{"nats.stream", "nats", text(&c.Stream, "NAME").byDefault("the feed's name"),
				"The stream that Tailrace makes."},
			{"nats.replicas", "nats", upTo(&c.Replicas, 5).byDefault("`1`"),
				"Its replicas."},
			{"nats.duplicate.window", "nats", duration(&c.Window, "DURATION (from 1s)", time.Second, math.MaxInt64).byDefault("`2m`"),
				"Its duplicate window. The server keeps that span's ids in memory."},
			{"nats.token", "nats", text(&c.Token, "TOKEN").byDefault("`$NATS_TOKEN`"),
				"A token to log in with."},
			{"nats.credentials", "nats", text(&c.CredentialsFile, "FILE").byDefault("`$NATS_CREDS`"),
				"A `.creds` file, with a user's JWT and seed."},
			{"nats.tls", "nats", boolean(&c.TLS),
				"Whether to insist on TLS, as any `ssl.` option does. Otherwise it is used if the server asks for it."},
		}, tlsOptions("nats", &c.CAFile, &c.CertFile, &c.KeyFile)...),
		build: func(f *feedFlags, _ *feed.Config) (_ change.Sink, err error) {
			c.URL, c.Feed, c.Timeout, c.UnderName = f.To, f.Name, s.timeout, strings.HasPrefix(string(s.format.routes.Topic)+".", "{name}.")
			c.Tombstones = slices.ContainsFunc(f.With, isAboutTombstones)
			c.Password, c.Token = s.credential("NATS_PASSWORD"), cmp.Or(c.Token, s.credential("NATS_TOKEN"))
			c.CredentialsFile = cmp.Or(c.CredentialsFile, s.credential("NATS_CREDS"))
			c.Logger, c.Renew = s.logger, func() (string, string, error) {
				token := c.Token
				now, err := s.renew(option{key: "nats.token", value: text(&token, "TOKEN")})
				return now.To, token, err
			}
			if c.StateDir, err = f.stateDir(); err != nil {
				return nil, err
			}
			return nats.New(c)
		},
	}
}

// isAboutTombstones reports whether a --with says what the format is to do about them.
func isAboutTombstones(pair string) bool {
	key, _, _ := cutOption(pair)
	return slices.Contains([]string{"tombstones.on.delete", "delete.tombstone.handling.mode"}, key)
}

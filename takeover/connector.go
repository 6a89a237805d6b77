// Package takeover lets a feed take turns with a Debezium connector, through the connector's own offsets and schema history.
package takeover

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/offsets"
)

// AnyName is the Name of a connector that only its topic prefix identifies.
const AnyName = "*"

// Connector is a Debezium connector, as a feed's change.Partner.
type Connector struct {
	// Name is the connector's, Prefix its topic prefix, and Feed the name of the feed.
	Name, Prefix, Feed string
	// Without either of these, the offsets are looked for in the Cluster.
	OffsetsTopic, OffsetsFile string
	HistoryTopic, HistoryFile string
	// Cluster is nil for a connector that has nothing in Kafka.
	Cluster *Cluster
	// Stopped is the user's word for it, where that cannot be told.
	Stopped bool
	// Rekeyed says that a message's key may not be its table's.
	Rekeyed bool
	Logger  *slog.Logger
}

const orAfresh = "--with takeover=false"

// Find implements change.Partner.
func (c *Connector) Find(ctx context.Context, log change.Log, begun bool, place string) (change.Share, error) {
	s, err := c.open(ctx, log, begun, place)
	if s == nil {
		return nil, err
	}
	return s, nil
}

func (c *Connector) open(ctx context.Context, log change.Log, begun bool, place string) (_ *share, err error) {
	s := &share{Connector: c}
	var can bool
	if s.log, can = log.(offsets.Log); !can {
		if begun {
			return nil, nil
		}
		return nil, change.Configf("this source cannot go on from a connector's offset: give %s", orAfresh)
	}
	defer func() {
		if err != nil || s.offsets == nil {
			s.Close()
		}
	}()
	if err := s.findOffset(ctx, place); err != nil {
		return nil, err
	}
	switch {
	case s.offsets == nil && place != "":
		return nil, change.Configf("the feed has shared its position with connector %s in %s, and finds none there now: %s; "+
			"or, if the connector will not run again, give %s", c.Name, place, sayWhere, orAfresh)
	case s.offsets == nil && begun:
		return nil, nil
	}
	if err := s.readHistory(ctx); err != nil {
		return nil, err
	}
	if s.offsets == nil {
		return nil, s.checkUntouched(ctx)
	}
	if s.history == nil && log.Server().Kind != change.Postgres {
		return nil, change.Configf("connector %s has an offset in %s, and its schema history goes with that: "+
			"give --with schema.history.internal.kafka.topic=TOPIC or schema.history.internal.file.filename=FILE", c.Name, s.offsets)
	}
	return s, nil
}

const sayWhere = "give the worker's setting as --with offset.storage.topic=TOPIC or --with offset.storage.file.filename=FILE"

// Keeps implements change.Partner.
func (c *Connector) Keeps(ctx context.Context) (bool, error) {
	s := &share{Connector: c}
	defer s.Close()
	err := s.findOffset(ctx, "")
	return s.offsets != nil, err
}

// OwnOffset returns the connector's offset, unless there is none or the feed has written it. The source need not be up.
func (c *Connector) OwnOffset(ctx context.Context) (json.RawMessage, error) {
	s := &share{Connector: c}
	defer s.Close()
	if err := s.findOffset(ctx, ""); err != nil || s.offsets == nil || !s.Leads() {
		return nil, err
	}
	return unwrap(s.entry.value), nil
}

// entry is one connector's record in an offsets store.
type entry struct {
	pair
	connector string
}

// parseKey reads ["name",{"server":"prefix"}], which older workers put in an envelope.
func parseKey(key []byte) (connector, prefix string, ok bool) {
	var parts []json.RawMessage
	if json.Unmarshal(unwrap(key), &parts) != nil || len(parts) != 2 || json.Unmarshal(parts[0], &connector) != nil {
		return "", "", false
	}
	var partition offsets.Partition
	_ = json.Unmarshal(parts[1], &partition) // another kind of connector's has no prefix
	return connector, partition.Server, true
}

func unwrap(data []byte) []byte {
	var envelope struct{ Payload json.RawMessage }
	if json.Unmarshal(data, &envelope) == nil && envelope.Payload != nil {
		return envelope.Payload
	}
	return data
}

// entriesIn returns those that have the topic prefix, under any name.
func (c *Connector) entriesIn(ctx context.Context, from store, guessed bool) (entries []entry, err error) {
	err = from.read(ctx, func(p pair) error {
		connector, prefix, ok := parseKey(p.key)
		if !ok && guessed {
			return errOtherKind
		}
		if prefix == c.Prefix {
			if entries = slices.DeleteFunc(entries, func(e entry) bool { return e.has(p.key) }); p.value != nil {
				entries = append(entries, entry{p, connector})
			}
		}
		guessed = false
		return nil
	})
	return entries, err
}

// isPassedOver reports whether the reading of a guessed topic has shown it to be of no use.
func isPassedOver(err error) bool {
	return errors.Is(err, errOtherKind) || errors.Is(err, change.ErrConfig) && !errors.Is(err, change.ErrTransient)
}

// findOffset leaves s.offsets nil if there is none.
func (s *share) findOffset(ctx context.Context, place string) (err error) {
	if s.Cluster != nil {
		if s.survey, err = s.Cluster.survey(ctx); err != nil {
			return err
		}
	}
	stores, guessed := s.offsetStores(place)
	defer func() {
		for _, other := range stores {
			if other != s.offsets {
				other.close()
			}
		}
	}()
	for _, candidate := range stores {
		entries, err := s.entriesIn(ctx, candidate, guessed)
		if err != nil && (!guessed || !isPassedOver(err)) {
			return err
		}
		for _, e := range entries {
			switch {
			case e.connector != s.Name && s.Name != AnyName:
				s.namesake = fmt.Sprintf("an offset of connector %s in %s", e.connector, candidate)
			case s.offsets != nil:
				return change.Configf("topic prefix %s has two offsets, of connector %s in %s and of %s in %s: say which with --with connector.name=NAME and offset.storage.topic=TOPIC",
					s.Prefix, s.entry.connector, s.offsets, e.connector, candidate)
			default:
				s.offsets, s.entry = candidate, e
			}
		}
	}
	if s.offsets != nil {
		if err := json.Unmarshal(unwrap(s.entry.value), &s.offset); err != nil {
			return change.Configf("the offset of connector %s in %s is not Debezium's: %w", s.entry.connector, s.offsets, err)
		}
	}
	return nil
}

func (s *share) offsetStores(place string) (stores []store, guessed bool) {
	known, isTopic := strings.CutPrefix(place, "topic ")
	switch {
	case s.OffsetsFile != "":
		return []store{offsetsFile{file(s.OffsetsFile)}}, false
	case s.Cluster == nil:
		return nil, false
	case s.OffsetsTopic != "" || isTopic:
		return []store{s.Cluster.topic(cmp.Or(s.OffsetsTopic, known))}, false
	}
	for _, name := range s.survey.named("offset") {
		stores = append(stores, s.Cluster.topic(name))
	}
	return stores, true
}

func (s *share) readHistory(ctx context.Context) error {
	switch {
	case s.HistoryFile != "":
		s.history = historyFile{file(s.HistoryFile)}
	case s.HistoryTopic != "" && s.Cluster != nil:
		s.history = s.Cluster.topic(s.HistoryTopic)
	default:
		return nil
	}
	return s.scanHistory(ctx, func(statement offsets.Statement) { s.statements = append(s.statements, statement) })
}

// scanHistory gives out the connector's statements, or at least those that are new.
func (s *share) scanHistory(ctx context.Context, visit func(offsets.Statement)) error {
	return s.history.read(ctx, func(p pair) error {
		var statement offsets.Statement
		if err := json.Unmarshal(p.value, &statement); err != nil && p.value != nil {
			return change.Configf("%s is not a schema history of Debezium's, or it is damaged: %w", s.history, err)
		}
		if statement.Source.Server == s.Prefix && statement.DDL != "" {
			s.lastRecord = p.value
			visit(statement)
		}
		return nil
	})
}

// checkUntouched refuses to begin anew where a connector has been, which would copy everything again or skip a stretch.
func (s *share) checkUntouched(ctx context.Context) error {
	trace, err := s.log.Trace(ctx)
	advice := s.withOtherSlot(ctx)
	if len(s.statements) > 0 {
		trace = "a schema history in " + s.history.String()
	}
	if s.survey != nil && trace == "" && err == nil {
		trace, err = s.survey.usedTopic(ctx, s.Prefix)
	}
	if s.namesake != "" {
		return change.Configf("connector %s has no offset, but topic prefix %s has %s: give that name with --with connector.name=NAME; or, to begin anew, %s%s",
			s.Name, s.Prefix, s.namesake, orAfresh, advice)
	}
	if err != nil || trace == "" {
		return err
	}
	return change.Configf("there is %s, so connector %s seems to have run, but its offset is not found: %s; or, to begin anew, give %s%s",
		trace, s.Name, sayWhere, orAfresh, advice)
}

// withOtherSlot completes the advice on beginning anew, for which the connector's slot would be in the way.
func (s *share) withOtherSlot(ctx context.Context) string {
	if trace, _ := s.log.Trace(ctx); trace != "" {
		return " and another slot.name"
	}
	return ""
}

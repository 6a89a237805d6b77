package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/internal/panics"
	"github.com/tailrace-cdc/tailrace/source/postgres"
)

const (
	mostProbes = 16
	// probePatience is as long as Kafka Connect gives a request.
	probePatience = 90 * time.Second
	// mostProperties is far more than any connector has.
	mostProperties = 2000
)

// probe builds a feed for one request, and keeps its secrets out of the result.
func (s *Server) probe(ctx context.Context, e Entry, work func(context.Context, built) error) error {
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	select {
	case s.probes <- struct{}{}:
		defer func() { <-s.probes }()
	case <-ctx.Done():
		return refuse(http.StatusServiceUnavailable, "Too many requests are waiting for databases: try again")
	}
	var b built
	err := panics.Catch(func() (err error) {
		if b, err = s.build(e, s.config.Logger.With(slog.String("feed", e.Name))); err != nil {
			return err
		}
		return work(ctx, b)
	})
	if faults := propertyErrors(err); faults != nil {
		for i, fault := range faults {
			faults[i] = &definition.PropertyError{Property: fault.Property, Err: b.scrubber.err(fault.Err)}
		}
		return faults
	} else if why, is := errors.AsType[*refusal](err); is {
		return refuse(why.Code, "%s", b.scrubber.text(why.Message))
	}
	return b.scrubber.err(err)
}

// propertyErrors returns nil for an error that is about no property.
func propertyErrors(err error) definition.Errors {
	if all, is := errors.AsType[definition.Errors](err); is {
		return all
	} else if one, is := errors.AsType[*definition.PropertyError](err); is {
		return definition.Errors{one}
	}
	return nil
}

// candidate is a configuration that a client has sent.
type candidate struct {
	name   string
	config map[string]string
	// wanted is for a feed that is new.
	wanted State
	// replaces allows an earlier feed of the name. With patch, config has only what changes, and patch lists what goes.
	replaces bool
	patch    []string
	// connects tries the source first, as Debezium does.
	connects bool
}

// prepare returns the entry that a candidate would be, and the one that it would replace.
func (s *Server) prepare(c candidate) (next Entry, old *Entry, err error) {
	next = Entry{Name: c.name, Wanted: c.wanted}
	if err := checkName(c.name); err != nil {
		return next, nil, &definition.PropertyError{Property: "name", Err: errors.New(strings.TrimPrefix(err.Error(), "name: "))}
	} else if len(c.config) > mostProperties {
		return next, nil, change.Configf("it has more than %d properties, which no configuration has", mostProperties)
	}
	var earlier map[string]string
	if e, found := s.config.Store.Entry(c.name); found {
		old, next.Wanted, next.Revision = &e, e.Wanted, e.Revision
		if e.File == "" { // an operator's secrets are not for the API to use
			earlier = e.Config
		}
	}
	config := c.config
	if c.patch != nil {
		config = masked(earlier)
		maps.Copy(config, c.config)
		for _, key := range c.patch {
			delete(config, key)
		}
	}
	var kept bool
	if next.Config, kept, err = unmask(config, earlier); err != nil {
		return next, old, err
	}
	if next.Config["name"] = c.name; isOwn(next.Config) {
		next.Config[classKey] = ownClass
	}
	if kept {
		err = s.checkAddresses(next, *old)
	}
	return next, old, err
}

// vet finds what is wrong with an entry, short of a whole check.
func (s *Server) vet(ctx context.Context, e Entry, connects bool) error {
	return s.probe(ctx, e, func(ctx context.Context, b built) error {
		if err := s.checkUnique(e, b.definition); err != nil || !connects {
			return err
		}
		log, err := b.Source.Connect(ctx)
		if err != nil {
			key := "from"
			if !isOwn(e.Config) {
				key = "database.hostname"
			}
			return &definition.PropertyError{Property: key, Err: err}
		}
		log.Close()
		return nil
	})
}

// checkUnique refuses a feed that would have the state of another, which goes by the name that the feed runs under, or its
// slot, which dropping either would remove.
func (s *Server) checkUnique(e Entry, resolved definition.Feed) error {
	own := slotOf(resolved)
	for _, other := range s.config.Store.Entries() {
		f, err := s.define(other)
		if other.Name == e.Name || err != nil {
			continue
		} else if f.Name == resolved.Name {
			return change.Configf("connector %s already runs under the name %s, and the two would share one position: use another name or topic.prefix", other.Name, f.Name)
		}
		if f, err = f.Resolve(s.resolverFor(other)); err == nil && own.server != "" && slotOf(f) == own {
			return blame(resolved, "slot.name", fmt.Errorf("connector %s already has replication slot %s on that server: give another slot.name", other.Name, own.name))
		}
	}
	return nil
}

// slot is zero for a source that has none.
type slot struct{ server, name string }

func slotOf(f definition.Feed) slot {
	place := authority.FindStringSubmatch(f.From)
	if place == nil || !strings.HasPrefix(place[1], "postgres") {
		return slot{}
	}
	found := slot{strings.TrimSuffix(strings.ToLower(place[2]), ":5432"), postgres.SlotName(f.Name)}
	for _, option := range values(f) {
		if option[0] == "slot.name" {
			found.name = option[1]
		}
	}
	return found
}

// admit stores a candidate that is sound, and so starts its feed.
func (s *Server) admit(ctx context.Context, c candidate) (_ Entry, created bool, err error) {
	exists := refuse(http.StatusConflict, "Connector %s already exists", c.name)
	next, old, err := s.prepare(c)
	switch {
	case old != nil && !c.replaces:
		return next, false, exists
	case old != nil && old.File != "":
		return next, false, checkEditable(*old)
	case err == nil:
		err = s.vet(ctx, next, c.connects)
	}
	if errors.Is(err, change.ErrConfig) {
		return next, false, invalid(err)
	} else if err != nil {
		return next, false, err
	}
	err = s.config.Store.Update(ctx, c.name, func(now *Entry) (*Entry, error) {
		switch created = now == nil; {
		case now != nil && !c.replaces:
			return nil, exists
		case now != nil && (now.File != "" || c.patch != nil && !maps.Equal(now.Config, old.Config)), now == nil && c.patch != nil:
			return nil, refuse(http.StatusConflict, "Connector %s has been changed meanwhile: try again", c.name)
		case now != nil && maps.Equal(now.Config, next.Config) && s.status(*now).State != Failed:
			next = *now
			return now, nil
		case now != nil:
			next.Wanted, next.Revision = now.Wanted, now.Revision
		}
		next = *revised(next)
		return &next, nil
	})
	return next, created, err
}

// invalid words a refusal as Kafka Connect does, since scripts look for that.
func invalid(err error) error {
	return &refusal{http.StatusBadRequest, fmt.Sprintf("Connector configuration is invalid and contains the following %d error(s):\n%s\n"+
		"You can also find the above list of errors at the endpoint `/connector-plugins/{connectorType}/config/validate`", max(1, len(propertyErrors(err))), err)}
}

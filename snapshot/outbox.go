package snapshot

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// Outbox describes the tables whose rows are events. A consumer acts on each one that it gets, so a row that comes
// twice is not the harmless repeat that it is for another table.
type Outbox struct {
	// Has is nil if there are none.
	Has  func(change.TableName) bool
	Copy OutboxCopy
}

// OutboxCopy says when an outbox is copied. The zero OutboxCopy is Once.
type OutboxCopy string

// The choices.
const (
	// Once copies it only when it is new to the feed, or a user asks.
	Once   OutboxCopy = "once"
	Never  OutboxCopy = "never"
	Always OutboxCopy = "always"
)

func (o Outbox) has(table change.TableName) bool { return o.Has != nil && o.Has(table) }

func (c *Copier) declines(r Request) bool {
	switch o := c.config.Outbox; {
	case !o.has(r.Table) || o.Copy == Always || r.Asked:
		return false
	case !r.Fresh:
		c.logger.Warn("the outbox is not copied again, which would publish its events twice; `tailrace recopy` does that", "table", r.Table)
		return true
	default:
		return o.Copy == Never
	}
}

func keylessOutboxError(t *task) error {
	return fmt.Errorf("outbox %s has no key, by which a copy could tell the events that are out: "+
		"give it a primary key, or go on without the rows that it holds with --with outbox.copy=never", t.Table)
}

func rekeyedOutboxError(t *task) error {
	return fmt.Errorf("the key of outbox %s has changed during its copy: use --with outbox.copy=always to start again, which publishes %d events twice, "+
		"or outbox.copy=never to go on without the rest", t.Table, t.Rows)
}

const givenPrefix = entryPrefix + "given "

func givenKey(t *task, n int) string {
	return fmt.Sprintf("%s%s %d", givenPrefix, t.Table.Quoted(), n)
}

type keyHash [16]byte

// given holds the keys that the log has inserted into an outbox since its copy was asked for, which the copy leaves out.
// A chunk's journal is not enough: it starts only with the chunk's read, and does not outlast a restart.
type given struct {
	saved, unsaved map[keyHash]struct{}
	key            []byte
}

func (g *given) hash(table *change.Table, b *change.Batch, image change.Image) keyHash {
	g.key = appendKey(g.key[:0], table, b, image)
	sum := sha256.Sum256(g.key)
	return keyHash(sum[:])
}

func (g *given) has(key keyHash) bool {
	_, saved := g.saved[key]
	_, unsaved := g.unsaved[key]
	return saved || unsaved
}

// note keeps nothing of a row that is removed as soon as it is inserted.
func (g *given) note(b *change.Batch, row *change.Row) {
	switch {
	case row.Op == change.Delete:
		delete(g.unsaved, g.hash(row.Table, b, row.Before))
	case row.Op == change.Insert, b.KeyChanged(row) && g.has(g.hash(row.Table, b, row.Before)):
		if g.unsaved == nil {
			g.unsaved = map[keyHash]struct{}{}
		}
		g.unsaved[g.hash(row.Table, b, row.After)] = struct{}{}
	}
}

func (g *given) dropFrom(k *chunk) {
	if len(g.saved)+len(g.unsaved) == 0 {
		return
	}
	for _, p := range k.pieces {
		p.batch.Rows = slices.DeleteFunc(p.batch.Rows, func(r change.Row) bool { return g.has(g.hash(r.Table, p.batch, r.After)) })
	}
}

func (g *given) addSaved(entry []byte) {
	if g.saved == nil {
		g.saved = map[keyHash]struct{}{}
	}
	for key := range slices.Chunk(entry, len(keyHash{})) {
		g.saved[keyHash(key)] = struct{}{}
	}
}

// Seal saves what the rows that Observe has taken mean for the copies. It comes before each batch is handed on, and
// returns the number of copies added since the last.
func (c *Copier) Seal() (added int) {
	if added, c.added = c.added, 0; c.config.Outbox.Has == nil {
		return added
	}
	for _, t := range c.tasks {
		if len(t.given.unsaved) == 0 {
			continue
		}
		var entry []byte
		for key := range t.given.unsaved {
			entry = append(entry, key[:]...)
		}
		clear(t.given.unsaved)
		t.given.addSaved(entry)
		c.host.Save(givenKey(t, t.Given), entry)
		t.Given++
		c.save(t)
	}
	return added
}

func (c *Copier) loadGiven(t *task, state change.Dictionary) {
	t.outbox = c.config.Outbox.has(t.Table)
	for n := range t.Given {
		if t.outbox {
			t.given.addSaved(state[givenKey(t, n)])
		}
		delete(state, givenKey(t, n))
	}
}

func (c *Copier) forgetGiven(t *task) {
	for n := range t.Given {
		c.host.Save(givenKey(t, n), nil)
	}
}

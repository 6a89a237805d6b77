package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/retry"
	"github.com/tailrace-cdc/tailrace/server"
)

const (
	recordVersion = 1
	// feedKey and a feed's name make the key of its definition.
	feedKey = "feed/"
	// writeHeader has a random id, by which a node finds out whether a commit that it got no answer to was made.
	writeHeader = "write"
	// writeTimeout is when the brokers abort the write of a node that has died in it.
	writeTimeout = 10 * time.Second
)

// definitions is what the node has read of the configuration topic.
type definitions struct {
	entries map[string]server.Entry
	// unreadable says why a feed's last record was passed over.
	unreadable map[string]error
	// next is the offset after the last record.
	next int64
	// writing is the id of this node's latest write, and written says that its record has been read.
	writing string
	written bool
}

type record[Content any] struct {
	Version int     `json:"version"`
	Content Content `json:"content"`
}

func seal[Content any](content Content) []byte {
	sealed, _ := json.Marshal(record[Content]{recordVersion, content}) // strings, times and finite numbers cannot fail
	return sealed
}

func unseal[Content any](sealed []byte) (Content, error) {
	var r record[Content]
	switch err := json.Unmarshal(sealed, &r); {
	case r.Version > recordVersion:
		return r.Content, change.TooNew("it", r.Version, recordVersion)
	case err != nil || r.Version < 1:
		return r.Content, errDamaged
	}
	return r.Content, nil
}

var errDamaged = errors.New("it is damaged: write the feed's definition again")

// takeDefinition leaves a feed as it was if its record cannot be read.
func (c *Cluster) takeDefinition(r *kgo.Record) {
	c.next = r.Offset + 1
	name, isFeed := strings.CutPrefix(string(r.Key), feedKey)
	if !isFeed {
		return
	}
	c.written = c.written || slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == writeHeader && string(h.Value) == c.writing })
	delete(c.unreadable, name)
	e, err := unseal[server.Entry](r.Value)
	if err == nil && (e.Name != name || e.Config == nil) {
		err = errDamaged
	}
	switch {
	case r.Value == nil:
		delete(c.entries, name)
	case err == nil:
		c.entries[name] = e
	default:
		c.unreadable[name] = err
		c.config.Logger.Error("a feed's definition cannot be read, and is passed over", "feed", name, "topic", r.Topic, "offset", r.Offset, "cause", err)
	}
}

// Entries implements server.Store.
func (c *Cluster) Entries() []server.Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	entries := make([]server.Entry, 0, len(c.entries))
	for _, name := range sortedKeys(c.entries) {
		entries = append(entries, c.entries[name])
	}
	return entries
}

// Entry implements server.Store.
func (c *Cluster) Entry(name string) (server.Entry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, found := c.entries[name]
	return e, found
}

// catchUp writes a tombstone and reads up to it, since no offset that the brokers can be asked for need be that of a record.
func (c *Cluster) catchUp(ctx context.Context) error {
	end := &kgo.Record{Topic: c.configTopic(), Key: []byte("end")}
	// The client may keep a record that it has sent for longer than its context lasts.
	sent := make(chan error, 1)
	c.client.Produce(ctx, end, func(_ *kgo.Record, err error) { sent <- err })
	var err error
	select {
	case err = <-sent:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		err = c.await(ctx, func() bool { return c.next > end.Offset })
	}
	return c.explain("read topic "+c.configTopic(), err)
}

// Update implements server.Store.
//
// All nodes write under one transactional id. Each takes a new epoch, reads to the topic's end, and commits its edit, which the
// brokers refuse if another node has taken an epoch since. A record that named the one it replaces would not do: one that had
// lost the race would still make compaction remove the winner.
func (c *Cluster) Update(ctx context.Context, name string, edit func(*server.Entry) (*server.Entry, error)) error {
	ctx, cancel := context.WithTimeout(ctx, c.config.Kafka.Timeout)
	defer cancel()
	select {
	case c.updating <- struct{}{}:
		defer func() { <-c.updating }()
	case <-ctx.Done():
		return server.Unavailable("The change is not stored, since earlier ones are still waiting for the cluster's brokers: try again")
	}
	id := rand.Text()
	c.update(func() { c.writing, c.written = id, false })
	for rivals := time.Duration(1); ; rivals = min(2*rivals, 16) {
		began := time.Now()
		refusal, err := c.tryUpdate(ctx, name, id, edit)
		switch {
		case err == nil:
			return refusal
		case ctx.Err() != nil || !errors.Is(err, change.ErrTransient):
			return server.Unavailable("The change may not be stored: %s", err)
		}
		// It leaves the node that has won about as long as a try takes here.
		retry.Pause(ctx, mathrand.N(min(rivals*(time.Since(began)+10*time.Millisecond), 3*time.Second)))
	}
}

// tryUpdate tells a refusal of the edit from a failure to store it.
func (c *Cluster) tryUpdate(ctx context.Context, name, id string, edit func(*server.Entry) (*server.Entry, error)) (refusal, err error) {
	doing := "write to topic " + c.configTopic()
	writer, err := c.brokers.NewClient(append(slices.Clone(producing), kgo.TransactionalID(c.id()), kgo.TransactionTimeout(writeTimeout))...)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, writer.Close)()
	defer writer.Close()
	switch producer, _, err := writer.ProducerID(ctx); {
	case err != nil:
		return nil, c.explain(doing, err)
	case producer < 0:
		return nil, change.Configf("%s: %w: use brokers that have transactions", doing, kerr.UnsupportedVersion)
	}
	if err := c.catchUp(ctx); err != nil {
		return nil, err
	}
	c.mu.Lock()
	old, found := c.entries[name]
	written, unreadable := c.written, c.unreadable[name]
	c.mu.Unlock()
	var e *server.Entry
	switch {
	case written:
		return nil, nil
	case unreadable != nil && !errors.Is(unreadable, errDamaged):
		return server.Unavailable("This node cannot read the definition of %s: %s", name, unreadable), nil
	case found:
		e = &old
	}
	if e, refusal = edit(e); refusal != nil {
		return refusal, nil
	}
	r := &kgo.Record{Topic: c.configTopic(), Key: []byte(feedKey + name), Headers: []kgo.RecordHeader{{Key: writeHeader, Value: []byte(id)}}}
	if e != nil {
		r.Value = seal(e)
	}
	if err = writer.BeginTransaction(); err == nil {
		err = writer.ProduceSync(ctx, r).FirstErr()
	}
	if err == nil {
		err = writer.EndTransaction(ctx, kgo.TryCommit)
	}
	if err == nil {
		err = c.await(ctx, func() bool { return c.written })
	}
	return nil, c.explain(doing, err)
}

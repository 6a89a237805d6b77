package feed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// stateVersion is the format version of the checkpoint and of the dictionary's parts.
const stateVersion = 2

// place is how far changes have been delivered.
type place struct {
	Position change.Position `json:"position,omitempty"`
	// Clock is the commit clock at Position.
	Clock int64 `json:"clock,omitempty"`
	// Txn is the transaction after Position if part of it is delivered, and Rows is that part: the number of
	// changes to each table. One total would go wrong when the choice of tables changes between two runs.
	Txn  string            `json:"txn,omitempty"`
	Rows map[string]uint64 `json:"rows,omitempty"`
	// DDL counts that part's schema changes in the same way.
	DDL map[string]uint64 `json:"ddl,omitempty"`
}

// checkpoint is a feed's saved progress. One without a position marks a first run that has not finished setting up.
type checkpoint struct {
	Source string `json:"source"`
	place
	// Since is the commit time at which the feed begins, until the log has reached it.
	Since int64 `json:"since,omitempty"`
	// Stopped holds the place of each table that is behind the rest, and Rewind a place at or before all of those.
	Stopped map[string]place `json:"stopped,omitempty"`
	Rewind  *place           `json:"rewind,omitempty"`
	copyState
	incidents
	// Layers lists, for each layer of the source's dictionary, the keys under which its parts are stored.
	Layers [][]string `json:"layers,omitempty"`
}

// incidents is the record of what the sink has not been given.
type incidents struct {
	Parked int64 `json:"dead_letters,omitempty"`
	// Seeks holds the latest few.
	Seeks []Seek `json:"seeks,omitempty"`
	// Partner is where the program that has given the rest keeps its position.
	Partner string `json:"partner,omitempty"`
}

// resume is where reading goes on, and so the earliest log that the source must keep.
func (c *checkpoint) resume() place {
	if c.Rewind != nil {
		return *c.Rewind
	}
	return c.place
}

type envelope struct {
	Version    int             `json:"version"`
	Checksum   uint32          `json:"crc32"`
	Checkpoint json.RawMessage `json:"checkpoint"`
}

func (c *checkpoint) entry() change.Entry {
	body, _ := json.Marshal(c) // strings and numbers cannot fail
	sealed, _ := json.Marshal(envelope{stateVersion, crc32.ChecksumIEEE(body), body})
	return change.Entry{Key: change.CheckpointKey, Value: sealed}
}

func openCheckpoint(sealed []byte) (*checkpoint, error) {
	var e envelope
	if err := json.Unmarshal(sealed, &e); err != nil {
		return nil, damaged("the checkpoint", err)
	}
	if e.Version > stateVersion {
		return nil, change.TooNew("the checkpoint", e.Version, stateVersion)
	}
	if e.Version < 1 || e.Checksum != crc32.ChecksumIEEE(e.Checkpoint) {
		return nil, damaged("the checkpoint", errors.New("its checksum is wrong"))
	}
	var c struct {
		checkpoint
		// OnlyLayer is version 1's dictionary.
		OnlyLayer []string `json:"dictionary"`
	}
	if err := json.Unmarshal(e.Checkpoint, &c); err != nil {
		return nil, damaged("the checkpoint", err)
	}
	if c.OnlyLayer != nil {
		c.Layers = [][]string{c.OnlyLayer}
	}
	return &c.checkpoint, nil
}

// translate moves the checkpoint to another server's log, if the source is now one that continues the feed's.
func (c *checkpoint) translate(ctx context.Context, log change.Log) (err error) {
	identity := log.Server().Identity
	if c.Position == "" || c.Source == identity {
		return nil
	}
	move := func(at *place) {
		if at != nil && err == nil {
			at.Position, err = log.Translate(ctx, c.Source, at.Position)
		}
	}
	move(&c.place)
	move(c.Rewind)
	for table, at := range c.Stopped {
		move(&at)
		c.Stopped[table] = at
	}
	if errors.Is(err, change.ErrOtherLog) {
		return fmt.Errorf("the source is a different server or database (%s) from the one this feed has read (%s), and %w: "+
			"point --from at the original, or use another --name, or run `tailrace drop` and start again", identity, c.Source, err)
	}
	c.Source = identity
	return err
}

// stored is a feed's state as it was last committed.
type stored struct {
	checkpoint *checkpoint
	layers     layers
}

func (s stored) started() bool { return s.checkpoint != nil && s.checkpoint.Position != "" }

func (s stored) sourceDictionary() change.Dictionary {
	state := snapshot.WithoutTasks(s.layers.dictionary())
	maps.DeleteFunc(state, func(key string, _ []byte) bool { return strings.HasPrefix(key, shapePrefix) })
	return state
}

// loadState returns a state without a checkpoint for a new feed, which has nothing else stored either.
func loadState(state change.State) (s stored, err error) {
	sealed, found := state[change.CheckpointKey]
	if !found && len(state) > 0 {
		return s, damaged("the checkpoint", errors.New("it is gone, and the rest is there"))
	} else if !found {
		return s, nil
	}
	if s.checkpoint, err = openCheckpoint(sealed); err != nil {
		return s, err
	}
	if s.layers, err = loadLayers(state, s.checkpoint.Layers); err != nil {
		return s, damaged("the schema dictionary", err)
	}
	return s, nil
}

// next returns the state with another checkpoint and with changes to the dictionary, and the entries that store it.
func (s stored) next(c *checkpoint, changes change.Dictionary) (stored, []change.Entry) {
	layers, parts := s.layers.with(changes)
	c.Layers = layers.keys()
	entries, kept := slices.Concat(parts, []change.Entry{c.entry()}), slices.Concat(c.Layers...)
	for _, key := range slices.Concat(s.layers.keys()...) {
		if !slices.Contains(kept, key) {
			entries = append(entries, change.Entry{Key: key})
		}
	}
	for _, key := range c.Taken {
		entries = append(entries, change.Entry{Key: key})
	}
	return stored{c, layers}, entries
}

func damaged(what string, cause error) error {
	return fmt.Errorf("the feed's state is damaged: %s cannot be read (%w): restore the state from a backup, "+
		"or run `tailrace drop` and start again, which skips the changes not yet delivered", what, cause)
}

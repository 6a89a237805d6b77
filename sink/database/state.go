package database

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// stateVersion is the format version of the state table, of its header and of the shapes in it.
const stateVersion = 1

// The sink's own keys.
const (
	headerKey   = "header"
	shapePrefix = "table-"
)

// header names the process that has the feed. Each commit updates its row, and so fails if that has changed.
type header struct {
	Version int    `json:"version"`
	Owner   string `json:"owner"`
}

// stored is a feed's rows of the state table.
type stored struct {
	change.Look
	header header
	shapes []*shape
}

// rowsOfFeed is the end of a statement that concerns them.
func (s *Sink) rowsOfFeed(c session) string {
	return quoteTable(c, s.state) + " WHERE feed = " + c.text(s.config.Feed)
}

// read returns the rows whose keys begin with a prefix.
func (s *Sink) read(ctx context.Context, c conn, prefix string) (all stored, err error) {
	all.State, all.Requests = change.State{}, change.State{}
	rows, err := c.query(ctx, "read the feed's state", "SELECT name, "+c.hexOf("value")+", saved FROM "+s.rowsOfFeed(c)+" AND name LIKE "+c.text(prefix+"%"))
	if err != nil {
		return all, err
	}
	var unreadable error
	for _, row := range rows {
		value, err := hex.DecodeString(row[1])
		switch key := row[0]; {
		case err != nil:
		case key == headerKey:
			err = json.Unmarshal(value, &all.header)
		case strings.HasPrefix(key, shapePrefix):
			all.shapes = append(all.shapes, new(shape))
			err = json.Unmarshal(value, all.shapes[len(all.shapes)-1])
		case strings.HasPrefix(key, change.RequestPrefix):
			all.Requests[key] = value
		default:
			if all.State[key] = value; key == change.CheckpointKey {
				micros, _ := strconv.ParseInt(row[2], 10, 64) // the column is a number
				all.Saved = time.UnixMicro(micros)
			}
		}
		unreadable = errors.Join(unreadable, err)
	}
	switch {
	case all.header.Version > stateVersion:
		return all, change.TooNew("the state in "+s.state.String(), all.header.Version, stateVersion)
	case unreadable != nil:
		return all, fmt.Errorf("the feed's state in %s is damaged (%w): restore it from a backup, or run `tailrace drop` and start again", s.state, unreadable)
	}
	return all, nil
}

// readIfAny is read for a target that may have no state table.
func (s *Sink) readIfAny(ctx context.Context, c conn, prefix string) (stored, error) {
	if exists, err := c.exists(ctx, s.state); !exists {
		return stored{}, err
	}
	return s.read(ctx, c, prefix)
}

// setting returns the statement that sets or removes an entry.
func (s *Sink) setting(c session, e change.Entry) string {
	if e.Value == nil {
		return "DELETE FROM " + s.rowsOfFeed(c) + " AND name = " + c.text(e.Key)
	}
	row := fmt.Sprintf("INTO %s (feed, name, value, saved) VALUES (%s, %s, %s, %d)",
		quoteTable(c, s.state), c.text(s.config.Feed), c.text(e.Key), c.blob(e.Value), time.Now().UnixMicro())
	if s.server.kind() == change.MySQL {
		return "REPLACE " + row
	}
	return "INSERT " + row + " ON CONFLICT (feed, name) DO UPDATE SET value = excluded.value, saved = excluded.saved"
}

func (s *Sink) header() []byte {
	value, _ := json.Marshal(header{stateVersion, s.owner}) // strings and numbers cannot fail
	return value
}

// Peek implements change.Sink.
func (s *Sink) Peek(ctx context.Context) ([]byte, error) {
	var all stored
	err := s.visit(ctx, func(ctx context.Context, c conn) (err error) {
		all, err = s.readIfAny(ctx, c, change.CheckpointKey)
		return err
	})
	return all.State[change.CheckpointKey], err
}

// Look implements change.Store.
func (s *Sink) Look(ctx context.Context) (change.Look, error) {
	var all stored
	err := s.visit(ctx, func(ctx context.Context, c conn) error {
		holder, err := c.holder(ctx, s.lockName(rowsLock))
		if err == nil {
			all, err = s.readIfAny(ctx, c, "")
		}
		all.Running = new(holder != "")
		return err
	})
	return all.Look, err
}

// Post implements change.Store.
func (s *Sink) Post(ctx context.Context, request change.Entry) error {
	return s.visit(ctx, func(ctx context.Context, c conn) error {
		return execute(ctx, c, "store the request", s.setting(c, request))
	})
}

// Drop implements change.Sink.
func (s *Sink) Drop(ctx context.Context) error {
	return s.visit(ctx, func(ctx context.Context, c conn) error {
		if exists, err := c.exists(ctx, s.state); !exists {
			return err
		}
		// The server takes a moment to notice that a process has ended.
		if err := s.awaitLock(ctx, c, rowsLock, min(2*time.Second, s.config.Timeout/2), nil); errors.Is(err, errLocked) {
			return errors.New("the feed is running: stop it first")
		} else if err != nil {
			return err
		}
		return execute(ctx, c, "remove the feed's state", "DELETE FROM "+s.rowsOfFeed(c))
	})
}

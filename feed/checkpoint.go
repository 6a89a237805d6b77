package feed

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// stateVersion is the format version of the checkpoint and of the dictionary's parts.
const stateVersion = 1

// dictionaryPart keeps each stored value below Kafka's default record limit.
const dictionaryPart = 512 << 10

// place is how far changes have been delivered.
type place struct {
	Position change.Position `json:"position,omitempty"`
	// Clock is the commit clock at Position.
	Clock int64 `json:"clock,omitempty"`
	// Txn is the transaction after Position if part of it is delivered, and Rows is that part: the number of
	// changes to each table. One total would go wrong when the choice of tables changes between two runs.
	Txn  string            `json:"txn,omitempty"`
	Rows map[string]uint64 `json:"rows,omitempty"`
}

// checkpoint is a feed's saved progress. One without a position marks a first run that has not finished setting up.
type checkpoint struct {
	Source string `json:"source"`
	place
	// Stopped holds the place of each table that is behind the rest, and Rewind a place at or before all of those.
	Stopped map[string]place `json:"stopped,omitempty"`
	Rewind  *place           `json:"rewind,omitempty"`
	// Dictionary lists the keys under which the parts of the source's dictionary are stored.
	Dictionary []string `json:"dictionary,omitempty"`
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
		return nil, fmt.Errorf("the checkpoint has format version %d and this Tailrace reads up to %d: run a newer Tailrace", e.Version, stateVersion)
	}
	if e.Version < 1 || e.Checksum != crc32.ChecksumIEEE(e.Checkpoint) {
		return nil, damaged("the checkpoint", errors.New("its checksum is wrong"))
	}
	c := new(checkpoint)
	if err := json.Unmarshal(e.Checkpoint, c); err != nil {
		return nil, damaged("the checkpoint", err)
	}
	return c, nil
}

func (c *checkpoint) checkSource(server change.Server) error {
	if c.Position == "" || c.Source == server.Identity {
		return nil
	}
	return fmt.Errorf("the source is a different server or database (%s) from the one this feed has read (%s), so its saved position means "+
		"nothing there: point --from at the original, or use another --name, or run `tailrace drop` and start again", server.Identity, c.Source)
}

// loadState returns the checkpoint, or nil for a new feed, and the dictionary that it points at.
func loadState(state change.State) (*checkpoint, []byte, error) {
	sealed, found := state[change.CheckpointKey]
	if !found {
		return nil, nil, nil
	}
	c, err := openCheckpoint(sealed)
	if err != nil {
		return nil, nil, err
	}
	dictionary, err := joinDictionary(state, c.Dictionary)
	if err != nil {
		return nil, nil, damaged("the schema dictionary", err)
	}
	return c, dictionary, nil
}

func damaged(what string, cause error) error {
	return fmt.Errorf("the feed's state is damaged: %s cannot be read (%w): restore the state from a backup, "+
		"or run `tailrace drop` and start again, which skips the changes not yet delivered", what, cause)
}

func dictionaryKey(part []byte) string {
	sum := sha256.Sum256(part)
	return fmt.Sprintf("%s%x", change.DictionaryPrefix, sum[:12])
}

// splitDictionary stores each part under its own hash, so that a new version never overwrites the one in use.
func splitDictionary(dictionary []byte) (parts []change.Entry) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(dictionary) // a bytes.Buffer cannot fail
	_ = w.Close()
	for part := range slices.Chunk(packed.Bytes(), dictionaryPart) {
		parts = append(parts, change.Entry{Key: dictionaryKey(part), Value: part})
	}
	return parts
}

func joinDictionary(state change.State, keys []string) ([]byte, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	var packed bytes.Buffer
	for _, key := range keys {
		if dictionaryKey(state[key]) != key {
			return nil, fmt.Errorf("%s is missing or altered", key)
		}
		packed.Write(state[key])
	}
	r, err := gzip.NewReader(&packed)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// commitEntries returns what to store in order to go from the saved checkpoint to next, with a new dictionary
// unless that is nil. It sets next.Dictionary.
func commitEntries(saved, next *checkpoint, dictionary []byte) []change.Entry {
	if dictionary == nil {
		next.Dictionary = saved.Dictionary
		return []change.Entry{next.entry()}
	}
	entries := splitDictionary(dictionary)
	next.Dictionary = nil
	for _, part := range entries {
		next.Dictionary = append(next.Dictionary, part.Key)
	}
	entries = append(entries, next.entry())
	for _, key := range saved.Dictionary {
		if !slices.Contains(next.Dictionary, key) {
			entries = append(entries, change.Entry{Key: key})
		}
	}
	return entries
}

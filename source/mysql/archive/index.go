package archive

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"

	"github.com/klauspost/compress/gzip"

	"github.com/tailrace-cdc/tailrace/change"
)

// formatVersion is that of a log's index and schemas.
const formatVersion = 1

// indexFolder is apart from the logs, so that a shell's glob over those finds nothing else.
const indexFolder = "index"

func indexName(log string) string   { return indexFolder + "/" + log + ".marks.json.gz" }
func schemasName(log string) string { return indexFolder + "/" + log + ".schemas.json.gz" }

// Index describes one log.
type Index struct {
	// Server holds the variables that reading its log depends on.
	Server map[string]string `json:"server"`
	// Size is how much of the file is durable, and ends no transaction halfway.
	Size int64 `json:"size"`
	// Next is the start of the log that follows. It is empty until this one is whole.
	Next change.Position `json:"next,omitempty"`
	// Marks begins at the file's start, and ends after its last transaction.
	Marks []Mark  `json:"marks"`
	Blind []Blind `json:"blind,omitempty"`
	// Learned is in the log's order.
	Learned []Learned `json:"learned,omitempty"`
}

// Learned is a table's schema as the server has told it, where DDL could not, for the transaction at an offset.
type Learned struct {
	Offset uint64          `json:"offset"`
	Table  json.RawMessage `json:"table"`
}

// Mark is a place between two transactions.
type Mark struct {
	Offset   int64           `json:"offset"`
	Position change.Position `json:"position"`
	// Latest is the greatest commit time before it, in this log or an earlier one, and so never steps back.
	Latest int64 `json:"latest"`
	// Changes holds the dictionary's entries that have changed since the mark before. One that is removed is null.
	Changes Entries `json:"changes,omitempty"`
}

// Blind is the last of a log's transactions that changes a table whose schema is not known.
type Blind struct {
	Table      change.TableName `json:"table"`
	After      change.Position  `json:"after"`
	CommitTime int64            `json:"commit_time"`
}

// Entries is a dictionary whose values are JSON.
type Entries map[string]json.RawMessage

// Last returns the last mark.
func (x *Index) Last() *Mark { return &x.Marks[len(x.Marks)-1] }

type stored[T Index | Entries] struct {
	Version int `json:"version"`
	Content *T  `json:"content"`
}

// load returns nil if there is no such file.
func load[T Index | Entries](a *Archive, name string) (*T, error) {
	file, err := a.folder.Open(a.ctx, name, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var packed []byte
	if err == nil {
		defer file.Close()
		packed, err = io.ReadAll(file)
	}
	if err != nil {
		return nil, a.failed("read "+name, err)
	}
	var s stored[T]
	plain, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		if packed, err = io.ReadAll(plain); err == nil {
			err = json.Unmarshal(packed, &s)
		}
	}
	switch {
	case s.Version > formatVersion:
		return nil, change.TooNew(fmt.Sprintf("%s in %s", name, a), s.Version, formatVersion)
	case err != nil || s.Content == nil:
		return nil, a.damaged(name)
	}
	return s.Content, nil
}

func (a *Archive) damaged(name string) error {
	return fmt.Errorf("%s in %s is missing or damaged: restore it; or replay a copy of the logs without the folder %s, and with --with schema=FILE", name, a, indexFolder)
}

func store[T Index | Entries](a *Archive, name string, content *T) error {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if err := json.NewEncoder(w).Encode(stored[T]{formatVersion, content}); err != nil {
		return err
	}
	_ = w.Close() // memory cannot fail
	return a.failed("write "+name, a.folder.Put(a.ctx, name, bytes.NewReader(packed.Bytes()), int64(packed.Len())))
}

// Index returns nil for a log that has none.
func (a *Archive) Index(log string) (*Index, error) {
	x, err := load[Index](a, indexName(log))
	if x != nil && len(x.Marks) == 0 {
		return nil, a.damaged(indexName(log))
	}
	return x, err
}

// Dictionary returns the schemas at the last of some marks, which are the first of a log's.
func (a *Archive) Dictionary(log string, marks []Mark) (change.Dictionary, error) {
	entries, err := load[Entries](a, schemasName(log))
	if err != nil {
		return nil, err
	} else if entries == nil {
		return nil, a.damaged(schemasName(log))
	}
	for _, m := range marks {
		maps.Copy(*entries, m.Changes)
	}
	dictionary := change.Dictionary{}
	for key, value := range *entries {
		if string(value) != "null" {
			dictionary[key] = value
		}
	}
	return dictionary, nil
}

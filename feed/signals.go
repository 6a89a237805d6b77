package feed

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// Snapshots is what a Debezium connector's snapshots can do besides copying all tables at the first run.
type Snapshots struct {
	// Only, unless it is empty, matches the tables of the first copy. Where has conditions on their rows, by the table's name.
	Only  change.Patterns
	Where map[string]string
	// Run is empty unless each run copies the tables again. It tells this run from others.
	Run string
	// Signals matches the tables whose inserted rows are signals.
	Signals change.Patterns
	// Channel may be nil.
	Channel SignalChannel
}

// Signal is a request in Debezium's terms.
type Signal struct {
	ID   string          `json:"id"`
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
}

// first returns the request for a table's part in the first copy, if it has one.
func (s *Snapshots) first(table change.TableName) (snapshot.Request, bool) {
	return snapshot.Request{Table: table, Where: s.Where[table.String()]}, len(s.Only) == 0 || s.Only.Match(table.String())
}

// wish is the data of an execute-snapshot. The checkpoint that passes its row holds it until its tables have their
// tasks, so it is obeyed exactly once.
type wish struct {
	Tables     []string `json:"data-collections"`
	Conditions []struct {
		Table  string `json:"data-collection"`
		Filter string `json:"filter"`
	} `json:"additional-conditions,omitempty"`
	// Condition is for all the tables. Older releases of Debezium have it.
	Condition string `json:"additional-condition,omitempty"`
}

// noteSignal looks at a row that is being delivered. A signal has an id, a type and data, in that order.
func (b *batcher) noteSignal(row *change.Row) {
	if row.Op != change.Insert || len(b.config.Snapshots.Signals) == 0 || !b.delivers() {
		return
	}
	if b.signalling.table != row.Table {
		b.signalling.table, b.signalling.is = row.Table, b.config.Snapshots.Signals.Match(row.Table.String())
	}
	if !b.signalling.is {
		return
	}
	var fields [3]string
	for i, v := range b.unit.batch.Image(row.After) {
		if i < len(fields) && v.Kind == change.Span {
			fields[i] = string(b.unit.batch.Bytes(v))
		}
	}
	b.takeSignal(Signal{fields[0], fields[1], json.RawMessage(fields[2])})
}

func (b *batcher) takeSignal(signal Signal) {
	switch id, kind, data := signal.ID, signal.Type, signal.Data; {
	case kind == "execute-snapshot" && b.copier != nil:
		var s wish
		if json.Unmarshal(data, &s) != nil || len(s.Tables) == 0 {
			b.config.Logger.Warn(`a signal is passed over: its data must be JSON such as {"data-collections": ["SCHEMA.TABLE"]}`, "id", id)
			return
		}
		b.copies.Signals = append(slices.Clip(b.copies.Signals), s)
	case kind == "log":
		b.config.Logger.Info("a signal", "id", id, "data", string(data))
	case !strings.HasPrefix(kind, "snapshot-window-"): // Debezium writes those to itself
		b.config.Logger.Warn("a signal is passed over: Tailrace obeys only execute-snapshot and log", "id", id, "type", kind)
	}
}

// signalling has what a channel has brought, and remembers whether the last table with an insert takes signals.
type signalling struct {
	table *change.Table
	is    bool
	heard heard
}

// delivers reports whether this is the feed's own run, and not one that a seek makes.
func (b *batcher) delivers() bool { return b.pipeline.feed.skipping == nil }

// owesCopies reports whether obeySignals has something to do.
func (b *batcher) owesCopies() bool {
	run := b.config.Snapshots.Run
	return (len(b.copies.Signals) > 0 || b.signalling.heard.news.Load() || run != "" && run != b.copies.Run) && b.delivers()
}

func (b *batcher) obeySignals() error {
	if b.takeHeard(); !b.owesCopies() {
		return nil
	}
	tables, err := b.source.Tables(b.reading)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if r, wanted := b.config.Snapshots.first(table); wanted && b.config.Snapshots.Run != "" && b.config.Snapshots.Run != b.copies.Run {
			b.copier.Add(r)
		}
	}
	for _, s := range b.copies.Signals {
		requests, err := s.requests(tables)
		if err != nil {
			b.config.Logger.Warn("a signal is passed over: "+err.Error(), "data-collections", s.Tables)
		}
		for _, r := range requests {
			b.config.Logger.Info("copying", "table", r.Table, "because", "a signal asked for it", "where", r.Where)
			b.copier.Add(r)
		}
	}
	b.copies.Signals, b.copies.Run, b.moved = nil, b.config.Snapshots.Run, true
	return nil
}

func (s *wish) requests(captured []change.TableName) (requests []snapshot.Request, _ error) {
	for _, table := range captured {
		named, err := namedInSignal(table, s.Tables...)
		r := snapshot.Request{Table: table, Where: s.Condition, Asked: true}
		for _, c := range slices.Backward(s.Conditions) { // so that the first wins
			has, conditionErr := namedInSignal(table, c.Table)
			if err = cmp.Or(err, conditionErr); has {
				r.Where = c.Filter
			}
		}
		if err != nil {
			return nil, err
		} else if named {
			requests = append(requests, r)
		}
	}
	if requests == nil {
		return nil, errors.New("it names no table that the feed captures")
	}
	return requests, nil
}

// namedInSignal takes regular expressions, and names whose parts are in double quotes.
func namedInSignal(table change.TableName, names ...string) (bool, error) {
	for _, name := range names {
		if strings.Contains(name, `"`) {
			if strings.ReplaceAll(name, `"`, "") == table.String() {
				return true, nil
			}
		} else if pattern, err := change.ParsePatterns(strings.ReplaceAll(name, ",", `\,`)); err != nil || pattern.Match(table.String()) {
			return err == nil, err
		}
	}
	return false, nil
}

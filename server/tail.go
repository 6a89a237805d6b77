package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
)

const (
	// A watcher gets at most tailRate changes a second, after a first tailBurst.
	tailRate, tailBurst = 20, 50
	// longestValue and largestRow are in bytes.
	longestValue, largestRow = 2 << 10, 64 << 10
	mostWatchers             = 16
	tailKeepAlive            = 15 * time.Second
)

// tail shows a sample of a feed's changes to those who watch. Without any it costs an atomic load a batch.
type tail struct {
	watched atomic.Bool

	mu     sync.Mutex
	server change.Server
	// concealer is nil unless the format hides columns that the batches still have.
	concealer change.ConcealingFormat
	watchers  map[*watcher]bool
}

type watcher struct {
	// table is empty to watch them all.
	table   string
	limiter *rate.Limiter
	changes chan tailedChange
	skipped int64
}

type tailedChange struct {
	Time        time.Time `json:"time"`
	Transaction string    `json:"transaction"`
	Table       string    `json:"table"`
	Op          string    `json:"op"`
	Statement   string    `json:"statement,omitempty"`
	// Skipped counts the changes that were left out since the last that was shown.
	Skipped int64          `json:"skipped"`
	Columns []tailedColumn `json:"columns"`
}

// tailedColumn has each value as a JSON string or null, since a page's numbers would round some. One that is not logged is absent.
type tailedColumn struct {
	Name   string          `json:"name"`
	Key    bool            `json:"key,omitempty"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

var opNames = map[change.Op]string{
	change.Insert: "insert", change.Update: "update", change.Delete: "delete", change.Truncate: "truncate",
	change.Read: "read", change.DDL: "ddl", change.Emit: "message",
}

func (t *tail) attach(server change.Server) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.server = server
}

func (t *tail) prepare(format change.Format) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.concealer, _ = format.(change.ConcealingFormat)
}

// watch returns nil if there are too many watchers.
func (t *tail) watch(table string) *watcher {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.watchers) >= mostWatchers {
		return nil
	} else if t.watchers == nil {
		t.watchers = map[*watcher]bool{}
	}
	w := &watcher{table: table, limiter: rate.NewLimiter(tailRate, tailBurst), changes: make(chan tailedChange, tailBurst)}
	t.watchers[w] = true
	t.watched.Store(true)
	return w
}

func (t *tail) unwatch(w *watcher) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.watchers, w)
	t.watched.Store(len(t.watchers) > 0)
}

// offer never waits for a watcher.
func (t *tail) offer(b *change.Batch) {
	if !t.watched.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for w := range t.watchers {
		room, shown := min(int(w.limiter.TokensAt(now)), cap(w.changes)-len(w.changes)), 0
		if room == 0 && w.table == "" {
			w.skipped += int64(len(b.Rows))
			continue
		}
		for i := range b.Rows {
			switch row := &b.Rows[i]; {
			case w.table != "" && !isNamed(row.Table.TableName, w.table):
			case shown >= room:
				w.skipped++
			default:
				w.changes <- t.describe(b, row, w.skipped)
				shown, w.skipped = shown+1, 0
			}
		}
		w.limiter.AllowN(now, shown)
	}
}

func isNamed(table change.TableName, name string) bool {
	return len(name) == len(table.Schema)+1+len(table.Name) && strings.HasSuffix(name, table.Name) && strings.HasPrefix(name, table.Schema)
}

func (t *tail) describe(b *change.Batch, row *change.Row, skipped int64) tailedChange {
	txn := &b.Txns[row.Txn]
	c := tailedChange{
		Time: time.UnixMicro(txn.CommitTime).UTC(), Transaction: string(b.Bytes(txn.ID)), Table: row.Table.String(), Op: opNames[row.Op],
		Skipped: skipped, Columns: []tailedColumn{},
	}
	if row.Op == change.DDL {
		c.Statement = shorten(row.Schema.Statement, largestRow)
		return c
	}
	before, after := b.Image(row.Before), b.Image(row.After)
	if before == nil && after == nil {
		return c
	}
	fields := connect.Infallible(t.server, row)
	longest := min(longestValue, largestRow/max(1, len(fields)))
	for _, f := range fields {
		if t.concealer != nil && t.concealer.Conceals(f.Column.Name) {
			continue
		}
		column := tailedColumn{Name: f.Column.Name, Before: showValue(&f, b, before, longest), After: showValue(&f, b, after, longest)}
		for _, key := range row.Table.Key {
			column.Key = column.Key || key == f.Index
		}
		c.Columns = append(c.Columns, column)
	}
	return c
}

func showValue(f *connect.Field, b *change.Batch, image []change.Value, longest int) json.RawMessage {
	if image == nil || image[f.Index].Kind == change.NotLogged {
		return nil
	}
	var text string
	switch v := image[f.Index]; {
	case v.Kind == change.Null:
		return json.RawMessage("null")
	case v.Kind != change.Span || len(b.Bytes(v)) <= longest:
		written, _ := f.Write(nil, b, v) // it is infallible
		if len(written) > 0 && written[0] == '"' {
			return written
		}
		text = string(written)
	case f.Column.Type == change.Text || f.Column.Type == change.JSON:
		text = shorten(string(b.Bytes(v.Prefix(longest+1))), longest)
	default:
		text = fmt.Sprintf("(%d bytes)", len(b.Bytes(v)))
	}
	quoted, _ := json.Marshal(text) // a string cannot fail
	return quoted
}

func shorten(text string, longest int) string {
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}

// streamTail sends server-sent events until the client goes, or the feed leaves the node.
func (s *Server) streamTail(w http.ResponseWriter, r *http.Request, run *runner) error {
	watcher := run.meter.tail.watch(r.URL.Query().Get("table"))
	if watcher == nil {
		return refuse(http.StatusTooManyRequests, "The feed has %d watchers already: close one", mostWatchers)
	}
	defer run.meter.tail.unwatch(watcher)
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	control, keepAlive := http.NewResponseController(w), time.Tick(tailKeepAlive)
	for message := ": watching"; ; {
		_ = control.SetWriteDeadline(time.Now().Add(clientPatience))
		if _, err := fmt.Fprint(w, message, "\n\n"); err != nil || control.Flush() != nil {
			return nil //nolint:nilerr // the client has gone
		}
		select {
		case <-r.Context().Done():
			return nil
		case <-run.life.Done():
			return nil
		case <-keepAlive:
			message = ": watching"
		case c := <-watcher.changes:
			encoded, _ := json.Marshal(c) // its raw values are JSON strings
			message = "data: " + string(encoded)
		}
	}
}

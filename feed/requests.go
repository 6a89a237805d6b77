package feed

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/beat"
	"github.com/tailrace-cdc/tailrace/internal/panics"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

const (
	requestVersion = 1
	// repairVersion is that of a request with Repair, which an older Tailrace would take for a whole copy.
	repairVersion = 2
	requestPause  = 250 * time.Millisecond
)

// Request asks a feed to copy tables again.
//
// It is done exactly once. The batch that holds the tables' tasks has a checkpoint that lists the request's key as
// taken, and the commit removes the request after that checkpoint. The key stays listed until the request is seen to
// be gone.
type Request struct {
	Version int                `json:"version"`
	Tables  []change.TableName `json:"tables"`
	// Where is an SQL condition on their rows. Without one each table's copy begins with a truncate event.
	Where string `json:"where,omitempty"`
	// Repair asks for only the rows in which the sink differs.
	Repair bool      `json:"repair,omitempty"`
	Asked  time.Time `json:"asked"`
}

// entry gives keys that sort by time.
func (r Request) entry() change.Entry {
	value, _ := json.Marshal(r) // strings and numbers cannot fail
	return change.Entry{Key: fmt.Sprintf("%s%d-%s", change.RequestPrefix, r.Asked.UnixMicro(), rand.Text()[:8]), Value: value}
}

func openRequest(key string, value []byte) (r Request, err error) {
	if json.Unmarshal(value, &r) != nil || r.Version != requestVersion && (r.Version != repairVersion || !r.Repair) {
		return r, fmt.Errorf("%s is damaged, or not in format version %d or %d, and is passed over: ask again with the Tailrace that runs the feed", key, requestVersion, repairVersion)
	}
	return r, nil
}

var inboxes beat.Crowd

// inbox follows the requests in a feed's store.
type inbox struct {
	// listing is the latest that differs from the one before, and handled the last that the batcher has dealt with.
	listing  atomic.Pointer[change.State]
	handled  *change.State
	watching sync.WaitGroup
	stop     context.CancelFunc
}

func (in *inbox) hasNews() bool { return in.listing.Load() != in.handled }

func (in *inbox) close() {
	if in.stop != nil {
		in.stop()
		in.watching.Wait()
	}
}

// watchRequests reads those that are there before it returns, so that no run can catch up without them.
func (b *batcher) watchRequests() error {
	store, can := b.pipeline.writer.(change.Inbox)
	if !can || b.copier == nil {
		return nil
	}
	listing, err := store.Requests()
	if err != nil {
		return err
	}
	if len(listing)+len(b.copies.Taken) > 0 {
		b.inbox.listing.Store(new(listing))
	}
	ctx, stop := context.WithCancel(b.reading)
	b.inbox.stop = stop
	b.inbox.watching.Go(func() {
		defer panics.Recover(b.pipeline.fail)
		defer inboxes.Join()()
		for {
			select {
			case <-ctx.Done():
				return
			case <-inboxes.Next(requestPause):
			}
			// A store that cannot be read fails the next commit too, which says why.
			if now, err := store.Requests(); err == nil && !maps.EqualFunc(now, listing, slices.Equal) {
				listing = now
				b.inbox.listing.Store(&now)
				b.source.Wake()
			}
		}
	})
	return nil
}

func (b *batcher) takeRequests() {
	if !b.inbox.hasNews() {
		return
	}
	b.inbox.handled = b.inbox.listing.Load()
	listing, logger := *b.inbox.handled, b.config.Logger
	var taken []string
	for _, key := range slices.Sorted(maps.Keys(listing)) {
		r, err := openRequest(key, listing[key])
		if err != nil {
			logger.Warn(err.Error())
			continue
		}
		if taken = append(taken, key); slices.Contains(b.copies.Taken, key) {
			continue
		}
		for _, table := range r.Tables {
			if r.Repair {
				b.mender.mend(table, "it was asked for")
				continue
			}
			if sweeps(b.config, b.pipeline.log.Server(), r.Where == "" && b.mender.clears(table)) {
				b.mender.add(order{Table: table, Sweep: true, Where: r.Where})
			}
			logger.Info("copying", "table", table, "because", "it was asked for", "where", r.Where)
			b.copier.Add(snapshot.Request{Table: table, Where: r.Where, Replace: r.Where == "", Asked: true})
			b.copies.Failed = slices.DeleteFunc(slices.Clone(b.copies.Failed), func(f snapshot.Failure) bool { return f.Table == table.String() })
		}
	}
	b.copies.Taken, b.moved = taken, true
}

package cluster

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/tailrace-cdc/tailrace/internal/retry"
	"github.com/tailrace-cdc/tailrace/server"
)

// A node reports on its feeds after each pause in which something has changed, and otherwise now and then.
const reportPause, quietReportPause, reportLifetime = 500 * time.Millisecond, 5 * time.Second, 30 * time.Second

// report is what one node last said of all its feeds. With a record for each feed, its last owner's could overwrite its next one's.
type report struct {
	heard time.Time
	// statuses decodes it, which an idle cluster never needs.
	statuses func() map[string]server.Status
}

func (c *Cluster) takeReport(r *kgo.Record) {
	maps.DeleteFunc(c.reports, func(_ string, old report) bool { return time.Since(old.heard) > reportLifetime })
	c.reports[string(r.Key)] = report{time.Now(), sync.OnceValue(func() map[string]server.Status {
		if statuses, err := unseal[map[string]server.Status](r.Value); err == nil {
			return statuses
		}
		return nil
	})}
}

func (c *Cluster) publish(ctx context.Context) {
	var last []byte
	var lastTime time.Time
	warning := rate.Sometimes{Interval: time.Minute}
	for ; ctx.Err() == nil; retry.Pause(ctx, reportPause) {
		c.mu.Lock()
		running := slices.Clone(c.running)
		c.mu.Unlock()
		statuses := map[string]server.Status{}
		for _, name := range running {
			if status, has := c.node.Status(name); has {
				statuses[name] = status
			}
		}
		next := seal(statuses)
		if bytes.Equal(next, last) && time.Since(lastTime) < quietReportPause {
			continue
		}
		last, lastTime = next, time.Now()
		err := c.client.ProduceSync(ctx, &kgo.Record{Topic: c.statusTopic(), Key: []byte(c.self.ID), Value: next}).FirstErr()
		if err != nil && ctx.Err() == nil {
			warning.Do(func() {
				c.config.Logger.Warn("the other nodes do not hear how this one's feeds are", "cause", c.explain("write to topic "+c.statusTopic(), err))
			})
		}
	}
}

// Status implements server.Store.
func (c *Cluster) Status(name string) (server.Status, bool) {
	if status, own := c.node.Status(name); own {
		return status, true
	}
	status, owner := c.find(name)
	return status, owner != nil
}

// find returns the other node that has most lately said that it has a feed, or nil.
func (c *Cluster) find(name string) (status server.Status, owner *neighbour) {
	c.mu.Lock()
	defer c.mu.Unlock()
	latest := time.Now().Add(-reportLifetime)
	for id, n := range c.peers {
		if r := c.reports[id]; id != c.self.ID && r.heard.After(latest) {
			if said, has := r.statuses()[name]; has {
				status, owner, latest = said, n, r.heard
			}
		}
	}
	return status, owner
}

// Package cluster shares a server's feeds among several machines. It has no consensus of its own: Kafka's group coordinator
// says which nodes are alive, Kafka's transactions order the changes to the definitions, and each feed's sink fences its last owner.
package cluster

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/bell"
	"github.com/tailrace-cdc/tailrace/internal/kafkaclient"
	"github.com/tailrace-cdc/tailrace/internal/retry"
	"github.com/tailrace-cdc/tailrace/server"
	"github.com/tailrace-cdc/tailrace/sink/kafka"
)

// Config describes a node and its cluster.
type Config struct {
	// Name tells apart the clusters that use the same brokers.
	Name string
	// Kafka has the brokers and the account, as a sink's would.
	Kafka kafka.Config
	// Address is the host and port at which the other nodes reach this one.
	Address string
	// Token is the one that all nodes have.
	Token string
	// TLS, if the nodes serve HTTPS, checks their certificates.
	TLS    *tls.Config
	Logger *slog.Logger
}

// Cluster is a server.Shared.
type Cluster struct {
	config  Config
	self    peer
	brokers *kafkaclient.Cluster
	// client and replicas are set before the first Assign.
	client    *kgo.Client
	replicas  int
	transport *http.Transport
	// updating has room for one Update.
	updating chan struct{}
	// beatNow asks for a heartbeat out of turn.
	beatNow bell.Bell

	mu sync.Mutex
	// changed is closed, and replaced, whenever something that await may be waiting for happens.
	changed chan struct{}
	node    server.Node
	definitions
	membership
	reports map[string]report
}

var _ server.Shared = (*Cluster)(nil)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,54}$`)

// New checks the configuration. It does not connect.
func New(config Config) (*Cluster, error) {
	if !validName.MatchString(config.Name) {
		return nil, change.Configf("the cluster's name cannot name its topics: use up to 55 letters, digits and hyphens")
	}
	host, _ := os.Hostname() // without one, all nodes pass for neighbours
	c := &Cluster{
		config: config, self: peer{ID: rand.Text(), Host: host, Address: config.Address}, transport: newTransport(config.TLS),
		updating: make(chan struct{}, 1), beatNow: bell.New(), changed: make(chan struct{}), reports: map[string]report{},
		definitions: definitions{entries: map[string]server.Entry{}, unreadable: map[string]error{}},
		membership:  membership{leaving: map[string]int{}},
	}
	config.Kafka.Feed = c.qualified("node")
	var err error
	c.brokers, err = config.Kafka.Cluster()
	return c, err
}

// qualified returns a name that no feed can have, and that no other cluster uses.
func (c *Cluster) qualified(part string) string { return "_cluster." + c.config.Name + "." + part }

// Run implements server.Store. It waits for brokers that are away, and fails only if they refuse the node at its start.
func (c *Cluster) Run(ctx context.Context, node server.Node) error {
	c.node = node
	if err := c.persist(ctx, c.connect); err != nil || ctx.Err() != nil {
		return err
	}
	// The node stays in the group until its feeds have stopped, so that their next owners find their last checkpoints.
	lasting, end := context.WithCancel(context.WithoutCancel(ctx))
	var working sync.WaitGroup
	defer working.Wait()
	defer c.client.Close()
	defer end()
	working.Go(func() { c.read(lasting) })
	working.Go(func() { c.beat(lasting) })
	working.Go(func() { c.publish(lasting) })

	err := c.persist(ctx, c.catchUp)
	if err == nil {
		err = c.takePart(ctx)
	}
	c.leave(lasting)
	return err
}

// persist repeats a step of the start until it succeeds, is refused, or ctx ends.
func (c *Cluster) persist(ctx context.Context, step func(context.Context) error) error {
	for ctx.Err() == nil {
		patience, cancel := context.WithTimeout(ctx, c.config.Kafka.Timeout)
		err := step(patience)
		if cancel(); ctx.Err() != nil {
			break
		} else if !errors.Is(err, change.ErrTransient) {
			return err
		}
		c.config.Logger.Warn("waiting for the cluster's brokers", "cause", err)
		retry.Pause(ctx, time.Second)
	}
	return nil //nolint:nilerr // a stop is no failure
}

// read follows both topics.
func (c *Cluster) read(ctx context.Context) {
	for ctx.Err() == nil {
		fetches := c.client.PollFetches(ctx)
		c.update(func() {
			before := c.next
			for r := range fetches.RecordsAll() {
				if r.Topic == c.configTopic() {
					c.takeDefinition(r)
				} else {
					c.takeReport(r)
				}
			}
			if c.next != before {
				c.assign()
			}
		})
		if err := fetches.Err(); err != nil && ctx.Err() == nil {
			c.config.Logger.Warn("this node may not see changes to the cluster's feeds", "cause", c.explain("read the cluster's topics", err))
			retry.Pause(ctx, time.Second)
		}
	}
}

// update makes a change under the lock, and wakes those who wait.
func (c *Cluster) update(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
	close(c.changed)
	c.changed = make(chan struct{})
}

// await returns once a condition, which is tried under the lock, holds.
func (c *Cluster) await(ctx context.Context, holds func() bool) error {
	for ctx.Err() == nil {
		c.mu.Lock()
		done, changed := holds(), c.changed
		if c.mu.Unlock(); done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

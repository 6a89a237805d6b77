package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/life"
)

var errLapsed = change.Transientf("this node has lost touch with the cluster, which may have given the feed to another: check that the brokers of --cluster are up and reachable")

// beat sends the heartbeats. They go on during a deal, which may wait a whole session for a node that has died.
func (c *Cluster) beat(ctx context.Context) {
	for ticks := time.Tick(heartbeatPause); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case <-c.beatNow:
		}
		c.mu.Lock()
		held := c.seat
		if c.mu.Unlock(); held == (seat{}) {
			continue
		}
		sent := time.Now()
		err := c.heartbeat(ctx, held)
		c.update(func() {
			if c.seat.member != held.member {
				return
			}
			dealing := errors.Is(err, kerr.RebalanceInProgress)
			if err == nil || dealing {
				c.renewLease(sent)
			}
			if dealing || errors.Is(err, kerr.IllegalGeneration) {
				c.ended = held
			} else if errors.Is(err, kerr.UnknownMemberID) {
				c.lose()
			}
		})
	}
}

func (c *Cluster) heartbeat(ctx context.Context, held seat) error {
	ctx, cancel := context.WithTimeout(ctx, sessionTimeout/2)
	defer cancel()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.MemberID, request.Generation = c.id(), held.member, held.generation
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// renewLease and endLease are called under the lock.
func (c *Cluster) renewLease(sent time.Time) {
	if c.lease == nil || !c.expiry.Stop() {
		c.lease = life.New()
	}
	lease := c.lease
	c.vouched, c.expiry = sent, time.AfterFunc(sessionTimeout-time.Since(sent), func() {
		lease.Die(errLapsed)
		c.config.Logger.Warn("the cluster's brokers have not heard from this node in time, so its feeds may move, and none can start or reconnect")
	})
}

func (c *Cluster) endLease() {
	if c.lease != nil {
		c.expiry.Stop()
		c.lease.Die(errLapsed)
	}
	c.vouched = time.Time{}
}

// checkLease returns the lease, unless it has run out. A node that has just woken may get here before its timer has fired.
func (c *Cluster) checkLease() (context.Context, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.vouched) >= sessionTimeout {
		return nil, errLapsed
	}
	return c.lease, nil
}

// Confirm implements server.Shared. It asks the coordinator, and trusts no clock: a suspended machine's stands still.
func (c *Cluster) Confirm(ctx context.Context, name string) error {
	asked := time.Now()
	c.beatNow.Ring()
	return c.await(ctx, func() bool { return c.vouched.After(asked) && slices.Contains(c.running, name) })
}

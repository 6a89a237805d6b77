package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/time/rate"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/life"
	"github.com/tailrace-cdc/tailrace/internal/retry"
	"github.com/tailrace-cdc/tailrace/server"
)

const (
	// sessionTimeout is the silence after which the coordinator takes a node for dead.
	sessionTimeout = 8 * time.Second
	// heartbeatPause is also how long a node may take to hear that the feeds are being dealt again.
	heartbeatPause = 500 * time.Millisecond
	// The coordinator refuses a node that has no protocol in common with the others.
	protocolType, protocol = "tailrace", "sticky-1"
)

// seat is a node's place in one generation of the group. The zero seat is none.
type seat struct {
	member     string
	generation int32
}

// membership is the node's part in the group.
//
// A node names the feeds that it has each time it joins, and the leader gives none of those to another. So a feed is the node's
// until it has given it up, or the coordinator has dropped the node.
type membership struct {
	seat seat
	// joined is set by the first deal, and closing by the node's shutdown.
	joined, closing bool
	// ended is the last seat whose generation the coordinator has said is over.
	ended seat
	// released says that a feed has stopped since the node last joined.
	released bool
	// leads says that this node made the last deal, and dealt lists the feeds that it then knew of.
	leads bool
	dealt []string
	peers map[string]*neighbour

	// granted is the node's share. Those of it that have a definition are running.
	granted, running []string
	// leaving counts, for each feed, the runs that are stopping.
	leaving map[string]int

	// vouched is when the last heartbeat that the coordinator accepted was sent. The lease ends a session timeout after that.
	vouched time.Time
	lease   *life.Life
	expiry  *time.Timer
}

// application is what a node sends when it joins.
type application struct {
	Peer peer `json:"peer"`
	holding
	// Generation makes each differ from the last, since the coordinator would not deal again for the same.
	Generation int32 `json:"generation"`
}

// deal is the leader's answer to one node.
type deal struct {
	Feeds []string `json:"feeds"`
	Peers []peer   `json:"peers"`
}

// takePart joins the group, and again whenever the feeds are to be dealt anew, until ctx ends.
func (c *Cluster) takePart(ctx context.Context) error {
	warning := rate.Sometimes{Interval: 10 * time.Second}
	for member := ""; ctx.Err() == nil; {
		err := c.join(ctx, &member)
		switch code, _ := errors.AsType[*kerr.Error](err); {
		case err == nil:
			_ = c.await(ctx, func() bool {
				return c.seat == (seat{}) || c.seat == c.ended || c.released || c.leads && !c.hasDealtAll()
			})
		case code == kerr.UnknownMemberID:
			member = ""
			c.update(c.lose)
		case code == kerr.MemberIDRequired, code == kerr.RebalanceInProgress, code == kerr.IllegalGeneration, ctx.Err() != nil:
		default:
			if err = c.explain("join the group "+c.id(), err); !c.joined && !errors.Is(err, change.ErrTransient) {
				return err
			}
			warning.Do(func() { c.config.Logger.Warn("no feed can move to or from this node", "cause", err) })
			retry.Pause(ctx, heartbeatPause)
		}
	}
	return nil
}

func (c *Cluster) hasDealtAll() bool {
	return len(c.dealt) == len(c.entries) && !slices.ContainsFunc(c.dealt, func(name string) bool {
		_, defined := c.entries[name]
		return !defined
	})
}

// join takes part in one deal. The feeds run on meanwhile.
func (c *Cluster) join(ctx context.Context, member *string) error {
	ctx, cancel := context.WithTimeout(ctx, 3*sessionTimeout)
	defer cancel()
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group, request.MemberID, request.ProtocolType = c.id(), *member, protocolType
	request.SessionTimeoutMillis, request.RebalanceTimeoutMillis = int32(sessionTimeout.Milliseconds()), int32(sessionTimeout.Milliseconds())
	c.update(func() {
		// A feed that it does not name may go to another, so it must not start here meanwhile.
		c.released, c.granted = false, slices.Clone(c.running)
		own := application{c.self, holding{c.running, sortedKeys(c.leaving)}, c.seat.generation}
		request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: protocol, Metadata: seal(own)}}
	})
	joined, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return err
	}
	if joined.MemberID != "" {
		*member = joined.MemberID
	}
	if err := kerr.ErrorForCode(joined.ErrorCode); err != nil {
		return err
	}

	taken, sync := seat{joined.MemberID, joined.Generation}, kmsg.NewPtrSyncGroupRequest()
	sync.Group, sync.MemberID, sync.Generation, sync.ProtocolType, sync.Protocol = c.id(), taken.member, taken.generation, joined.ProtocolType, joined.Protocol
	c.update(func() {
		c.seat, c.leads, c.dealt = taken, joined.LeaderID == joined.MemberID, sortedKeys(c.entries)
		if c.leads {
			sync.GroupAssignment = dealOut(c.dealt, joined.Members)
		}
	})
	synced, err := sync.RequestWith(ctx, c.client)
	if err == nil {
		err = kerr.ErrorForCode(synced.ErrorCode)
	}
	if err != nil {
		return err
	}
	own, err := unseal[deal](synced.MemberAssignment)
	if err != nil {
		return fmt.Errorf("read this node's share: %w", err)
	}
	c.update(func() {
		if c.seat == taken {
			c.joined, c.granted = true, own.Feeds
			c.meet(own.Peers)
			c.assign()
		}
	})
	return nil
}

// dealOut leaves out a member whose application cannot be read.
func dealOut(feeds []string, members []kmsg.JoinGroupResponseMember) (deals []kmsg.SyncGroupRequestGroupAssignment) {
	var peers []peer
	var holdings []holding
	for _, m := range members {
		if a, err := unseal[application](m.ProtocolMetadata); err == nil {
			peers, holdings = append(peers, a.Peer), append(holdings, a.holding)
			deals = append(deals, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID})
		}
	}
	for i, own := range share(feeds, holdings) {
		deals[i].MemberAssignment = seal(deal{own, peers})
	}
	return deals
}

// assign brings the node into step with its share and the definitions. The caller has the lock.
func (c *Cluster) assign() {
	if !c.joined || c.closing {
		return
	}
	var entries []server.Entry
	lost, kept := c.running, map[string]bool{}
	c.running = nil
	for _, name := range c.granted {
		if e, defined := c.entries[name]; defined {
			entries, c.running, kept[name] = append(entries, e), append(c.running, name), true
		}
	}
	wait := c.node.Assign(entries)
	if lost = slices.DeleteFunc(lost, func(name string) bool { return kept[name] }); len(lost) == 0 {
		return
	}
	for _, name := range lost {
		c.leaving[name]++
	}
	go func() {
		wait()
		c.update(func() {
			for _, name := range lost {
				if c.leaving[name]--; c.leaving[name] == 0 {
					delete(c.leaving, name)
				}
			}
			c.released = true
		})
	}()
}

// lose is for a node that the coordinator has dropped. Nobody waits for its feeds to stop. The caller has the lock.
func (c *Cluster) lose() {
	if c.seat != (seat{}) {
		c.config.Logger.Warn("the cluster has taken this node for dead, so it gives up its feeds and joins again", "feeds", len(c.running))
	}
	c.seat, c.granted, c.running = seat{}, nil, nil
	c.endLease()
	c.assign()
}

// leave stops the feeds, and then lets the others have them at once.
func (c *Cluster) leave(ctx context.Context) {
	var wait func()
	c.update(func() { c.closing, wait = true, c.node.Assign(nil) })
	wait()
	var member string
	if c.update(func() { member, c.seat = c.seat.member, seat{} }); member == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.MemberID, request.Members = c.id(), member, []kmsg.LeaveGroupRequestMember{{MemberID: member}}
	_, _ = request.RequestWith(ctx, c.client) // otherwise its session runs out
}

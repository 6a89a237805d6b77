package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
)

// A server logs a transaction, and sends it to its replicas, before queries can see it. With semi-synchronous replication
// that can last for as long as a replica is away. So a snapshot comes with proof that it has what the cursor has passed.

// passed is what the cursor has passed, for the goroutines that read tables.
type passed struct {
	mu sync.Mutex
	passedMark
	// gtids is nil on MariaDB.
	gtids *intervalSet
	// visible is the order up to which it is proven.
	visible uint64
	// committing has the order of each recent XA COMMIT on MariaDB, by its id. The older half is forgotten when the newer fills.
	committing [2]map[string]uint64
	lastXA     uint64
}

type passedMark struct {
	// order is where the last transaction ends, and anonymous counts those that had no GTID.
	order, anonymous uint64
}

const recentXA = 1 << 14

func newPassed(d *decoder) *passed {
	p := &passed{passedMark: passedMark{order: d.atOrder}}
	if !d.mariaDB {
		p.gtids, _ = parseIntervals(d.gtids.String()) // it is our own text
	}
	return p
}

func (p *passed) add(t *transaction, order uint64) {
	p.mu.Lock()
	if p.order = order; !t.HasGTID {
		p.anonymous++
	} else if p.gtids != nil {
		p.gtids.add(t.gtid, 0)
	}
	p.mu.Unlock()
}

// noteXA takes the order of an XA COMMIT, or 0 when its id is prepared again, which shows that commit to be over.
func (p *passed) noteXA(xid string, order uint64) {
	if p == nil || p.gtids != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.committing[0], xid)
	if delete(p.committing[1], xid); order == 0 {
		return
	}
	if p.committing[0] == nil || len(p.committing[0]) >= recentXA {
		p.committing = [2]map[string]uint64{{}, p.committing[0]}
	}
	p.committing[0][xid], p.lastXA = order, order
}

func (p *passed) hasXASince(order uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lastXA >= order
}

func (p *passed) prove(order uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.visible = max(p.visible, order)
}

// probe is a statement, and what to make of its rows. One that reports false has a snapshot tried again.
type probe struct {
	sql   string
	holds func(rows [][]string) bool
}

// proofs returns where the cursor is, and the means to prove all before it visible. That is called for each attempt,
// and its probes come just before the snapshot.
func (l *log) proofs(p *passed) (order uint64, attempt func() []probe) {
	p.mu.Lock()
	defer p.mu.Unlock()
	mark, probes := p.passedMark, []probe(nil)
	switch {
	case p.visible >= mark.order:
		return mark.order, func() []probe { return nil }
	case l.isMariaDB():
		return mark.order, func() []probe { return []probe{p.xaProbe(mark.order)} }
	}
	// A GTID joins the executed set after its commit.
	if set := p.gtids.String(); set != "" {
		probes = []probe{{fmt.Sprintf("select gtid_subset('%s', @@global.gtid_executed)", set), isTrue}}
	}
	return mark.order, func() []probe {
		if l.hasGTIDs() && mark.anonymous == 0 {
			return probes
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if l.variables["binlog_order_commits"] != "ON" {
			return append(probes, ongoingAtMost(0))
		}
		return append(probes, ongoingAtMost(p.anonymous-mark.anonymous))
	}
}

func isTrue(rows [][]string) bool { return len(rows) == 1 && rows[0][0] == "1" }

// ongoingAtMost counts the transactions without a GTID, each from before it is logged until after its commit. Commits keep
// the log's order, so while one is not visible, it and all that are logged after it are counted. The count may never be
// 0 on a busy server, but it is enough that it is no more than the number that the cursor has passed since.
func ongoingAtMost(later uint64) probe {
	return probe{"show global status like 'Ongoing_anonymous_transaction_count'", func(rows [][]string) bool {
		count, err := strconv.ParseUint(statusValue(rows, 0), 10, 64)
		return err == nil && count <= later
	}}
}

func statusValue(rows [][]string, i int) string {
	if i >= len(rows) {
		return ""
	}
	return rows[i][1]
}

// xaProbe is for MariaDB, whose snapshots know their place in the log, but may be past an XA COMMIT that is not over.
// Until it is, the transaction is listed as prepared.
func (p *passed) xaProbe(before uint64) probe {
	return probe{"xa recover", func(rows [][]string) bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return !slices.ContainsFunc(rows, func(row []string) bool {
			size, _ := strconv.Atoi(row[1])
			size = min(size, len(row[3]))
			xid := fmt.Sprintf("X'%x',X'%x',%s", row[3][:size], row[3][size:], row[0])
			order := cmp.Or(p.committing[0][xid], p.committing[1][xid])
			return order != 0 && order < before
		})
	}}
}

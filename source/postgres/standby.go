package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
)

const keepCatalogRows = "set hot_standby_feedback = on and a primary_slot_name on the standby"

func (l *log) onThePrimary() string {
	if l.Standby {
		return " on the primary"
	}
	return ""
}

// cannotPublishError gives the statement that makes a standby's publication.
func (l *log) cannotPublishError(s *selection) error {
	p := &change.Problem{Kind: "publication", Cause: "the server is a standby, so its publication must be made on the primary"}
	p.SQL, p.Advice = l.publishing(s)
	return p
}

// checkStandby refuses a standby that the feed of a primary has reached. In a failover it is about to be promoted.
func (l *log) checkStandby(slot *slotState) error {
	if l.Standby && (l.config.Publication == "" || l.Version < 160000 || slot != nil && slot.Synced) {
		return change.Transientf("the server is a standby, and this feed reads a primary: promote it, or point --from at the primary, " +
			"or list both hosts with target_session_attrs=primary; a feed that began on a standby needs its publication.name")
	}
	return nil
}

// timelineGuard keeps a feed on a standby from passing the end of its timeline. When the standby is promoted, or
// follows another that was, the stream goes on without a word, and the checkpoint would claim the new timeline's
// changes for the old. So the feed moves only over log that was replayed while the timeline was still the same.
type timelineGuard struct {
	ctx  context.Context
	log  *log
	conn *pgconn.PgConn

	vouched lsn
	asked   time.Time
}

// guardPause spaces the guard's questions, each of which covers all that has been replayed.
const guardPause = 10 * time.Millisecond

func (l *log) guardTimeline(ctx context.Context) (*timelineGuard, error) {
	if warning := l.checkFeedback(); warning != nil {
		l.warnOnce(warning.Error())
	}
	conn, err := l.connectReplication(ctx, l.conn.DialFunc)
	return &timelineGuard{ctx: ctx, log: l, conn: conn}, err
}

func (g *timelineGuard) vouch(to lsn) error {
	if to <= g.vouched {
		return nil
	}
	time.Sleep(guardPause - time.Since(g.asked))
	g.asked = time.Now()
	replayed, _, err := g.log.logEnd(g.ctx)
	if err != nil {
		return err
	}
	now, err := g.log.identify(g.ctx, g.conn)
	if err != nil {
		return err
	}
	if now != g.log.history {
		return change.Transientf("the server has moved to timeline %d", now.timeline)
	}
	g.vouched = replayed
	return nil
}

func (g *timelineGuard) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = g.conn.Close(ctx)
}

// Package tidb is what TiCDC's protocols share: which changes give messages and where those go, and each source's
// types and schema changes in TiDB's terms.
package tidb

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/walk"
	"github.com/tailrace-cdc/tailrace/format/route"
)

// WatermarkInterval is how often TiCDC sends its checkpoint.
const WatermarkInterval = time.Second

// Routes returns TiCDC's routing: one topic, and a partition for each table.
func Routes() *route.Config {
	return &route.Config{Rule: route.Rule{Topic: "{name}", Partition: route.ByTable}}
}

// Protocol adds keys and values to a Stream's Out, and returns them as a message that the Stream places.
type Protocol[P any] interface {
	Plan(row *change.Row) (*P, error)
	// Row takes an insert, update, delete or copied row, and the image that its key comes from. It sets the Notes.
	Row(plan *P, row *change.Row, keyed []change.Value) (change.Message, error)
	DDL(ddl *DDL) change.Message
	Watermark() change.Message
}

// Stream is the change.Encoder of a Protocol.
type Stream[P any] struct {
	Protocol   Protocol[P]
	Server     change.Server
	ValuesOnly bool
	Router     *route.Router
	// DDLPartition is where in its topic a schema change goes.
	DDLPartition change.Partition
	// RowsOnly leaves out schema changes and truncates, and tells the Logger of the latter.
	RowsOnly bool
	Logger   *slog.Logger

	// What the current message is encoded with.
	Batch    *change.Batch
	Out      *change.Messages
	Now      time.Time
	CommitTS uint64
	Notes    connect.Notes

	txn   *change.Txn
	plans walk.Plans[routed[P]]
}

type routed[P any] struct {
	plan  *P
	route route.Route
}

// Encode implements change.Encoder.
func (s *Stream[P]) Encode(b *change.Batch, out *change.Messages) error {
	if s.plans.New == nil {
		s.plans.New = s.plan
	}
	s.Batch, s.Out, s.Now = b, out, time.Now()
	s.plans.Age(s.Now)
	if err := walk.Batch(b, out, s); err != nil || !b.PublishWatermark {
		return err
	}
	s.CommitTS = route.CommitTS(b.Watermark)
	m := s.Protocol.Watermark()
	m.Topic, m.Partition.By = s.Router.DefaultTopic(), change.EveryTopic
	out.List, out.Topics = append(out.List, m), s.Router.Topics(b.Tables, m.Topic)
	return nil
}

func (s *Stream[P]) plan(row *change.Row) (r *routed[P], err error) {
	r = new(routed[P])
	if r.route, err = s.Router.Route(row.Table); err == nil {
		r.plan, err = s.Protocol.Plan(row)
	}
	return r, err
}

// CommitMillis returns the time in CommitTS.
func (s *Stream[P]) CommitMillis() int64 { return int64(s.CommitTS >> 18) }

// StartTxn implements walk.Visitor.
func (s *Stream[P]) StartTxn(txn *change.Txn) { s.txn, s.CommitTS = txn, route.CommitTS(txn.Clock) }

// FinishTxn implements walk.Visitor.
func (s *Stream[P]) FinishTxn(*change.Txn) {}

// EncodeRow implements walk.Visitor.
func (s *Stream[P]) EncodeRow(row *change.Row, _ int) error {
	switch row.Op {
	case change.Emit: // TiDB has no logical messages
		return nil
	case change.DDL, change.Truncate:
		s.encodeDDL(row)
		return nil
	}
	r, err := s.plans.Of(row)
	if err != nil {
		return err
	}
	keyed := s.Batch.Keyed(row)
	m, err := s.Protocol.Row(r.plan, row, keyed)
	if m.Topic = r.route.Topic; err == nil && !s.ValuesOnly {
		m.Headers.Start = len(s.Out.Headers)
		s.Notes.AddPaddingHeaders(s.Out)
		s.Notes.AddLookedUpHeader(s.Out)
		m.Headers.End = len(s.Out.Headers)
		m.Partition, err = r.route.Partition(s.Batch, s.txn, keyed, s.Out.Key(m.Key))
	}
	s.Out.List = append(s.Out.List, m)
	return err
}

func (s *Stream[P]) encodeDDL(row *change.Row) {
	switch ddl := ddlOf(s.Server.Kind, row); {
	case ddl == nil:
	case !s.RowsOnly:
		m := s.Protocol.DDL(ddl)
		m.Topic, m.Partition = s.topicOf(ddl), s.DDLPartition
		s.Out.List = append(s.Out.List, m)
	case ddl.Truncate:
		cmp.Or(s.Logger, slog.Default()).Warn("the feed sends only rows, and no message for a truncate, so copies of the table keep its rows", "table", row.Table.TableName)
	}
	if row.Op != change.DDL {
		return
	}
	if gone, ok := row.Gone(); ok {
		s.plans.Forget(gone)
		s.Router.Forget(gone)
	}
}

func (s *Stream[P]) topicOf(ddl *DDL) string {
	switch {
	case ddl.Previous.Name != "":
		return s.Router.Topic(ddl.Previous)
	case ddl.Table.Name != "":
		return s.Router.Topic(ddl.Table.TableName)
	}
	return s.Router.DefaultTopic()
}

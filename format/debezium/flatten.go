package debezium

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/format/chain"
	"github.com/tailrace-cdc/tailrace/format/connect"
)

// Flat makes each change's value its new row. It is Debezium's ExtractNewRecordState.
type Flat struct {
	Deletes                   DeleteHandling
	Fields, Headers           []Addition
	FieldPrefix, HeaderPrefix string
}

// DeleteHandling says what becomes of a delete, which has no new row.
type DeleteHandling string

// Debezium's choices.
const (
	DropDeletes          DeleteHandling = "drop"
	Tombstone            DeleteHandling = "tombstone"
	DeleteToTombstone    DeleteHandling = "delete-to-tombstone"
	Rewrite              DeleteHandling = "rewrite"
	RewriteWithTombstone DeleteHandling = "rewrite-with-tombstone"
)

// Rewrites reports whether a delete's value is its old row, and every row says whether it is deleted.
func (h DeleteHandling) Rewrites() bool { return h == Rewrite || h == RewriteWithTombstone }

var errFlatTruncate = errors.New("a flattened feed has no message for a truncate, so consumers would keep the table's rows: " +
	"remove them there, and run with --with skipped.operations=t")

// OnlyEnvelopes implements chain.Indifferent.
func (*Flat) OnlyEnvelopes() {}

// Apply implements chain.Transform.
func (f *Flat) Apply(r *chain.Record) (err error) {
	if r.Value.IsNull() {
		if r.Dropped = f.Deletes != RewriteWithTombstone; r.Change != nil {
			r.Headers = slices.Concat(r.Headers, pick(r.Change, f.Headers, f.HeaderPrefix))
		}
		return nil
	} else if !r.HasEnvelope() {
		return nil
	}
	envelope := r.Value
	r.Headers = slices.Concat(r.Headers, pick(envelope, f.Headers, f.HeaderPrefix))
	row, hasAfter := envelope.Member("after")
	before, hasBefore := envelope.Member("before")
	deleted := "false"
	switch {
	case !hasAfter || row.IsNull() && !hasBefore:
		return errors.New("an earlier transform has taken before or after out of the envelope: put this one first")
	case !row.IsNull():
	case f.Deletes == DropDeletes:
		r.Dropped = true
		return nil
	case before.IsNull():
		return errFlatTruncate
	case !f.Deletes.Rewrites():
		r.Value = nil
		return nil
	default:
		row, deleted = before, "true"
	}
	members := slices.Clip(row.Members)
	if row.Field = ""; f.Deletes.Rewrites() {
		members = append(members, chain.Text(connect.Optional("string", "__deleted"), deleted))
	}
	r.Value, err = row.With(append(members, pick(envelope, f.Fields, f.FieldPrefix)...)...)
	return err
}

// Transforms holds those that package chain leaves to this one.
var Transforms = chain.Kinds{"ExtractNewRecordState": parseFlat}

func parseFlat(s *chain.Settings) chain.Transform {
	s.Ignore("replace.null.with.default", "drop.fields.from.key", "drop.fields.keep.schema.compatible")
	f := &Flat{FieldPrefix: s.Text("add.fields.prefix", "__"), HeaderPrefix: s.Text("add.headers.prefix", "__"), Deletes: parseDeletes(s)}
	for key, target := range map[string]*[]Addition{"add.fields": &f.Fields, "add.headers": &f.Headers} {
		var err error
		*target, err = ParseAdditions(s.Text(key, ""))
		s.Fail(key, err)
	}
	for _, key := range []string{"route.by.field", "drop.fields.header.name"} {
		if s.Text(key, "") != "" {
			s.Failf(key, "it is not supported: leave it out, or route with RegexRouter and drop fields with ReplaceField")
		}
	}
	return f
}

// parseDeletes refuses the properties of earlier releases where it matters which release the connector runs on.
func parseDeletes(s *chain.Settings) DeleteHandling {
	const key, oldKey, oldTombstones = "delete.tombstone.handling.mode", "delete.handling.mode", "drop.tombstones"
	mode := s.Choice(key, string(Tombstone), string(DropDeletes), string(Rewrite), string(RewriteWithTombstone), string(DeleteToTombstone))
	old := s.Choice(oldKey, "drop", "rewrite", "none") + " " + s.Choice(oldTombstones, "true", "false")
	was := map[string]DeleteHandling{"drop true": DropDeletes, "rewrite true": Rewrite, "rewrite false": RewriteWithTombstone}[old]
	for _, given := range []string{oldKey, oldTombstones} {
		if was != "" && s.Text(given, "") != "" && s.Text(key, "") == "" {
			s.Failf(given, "Debezium 3.7 ignores it, and earlier releases do not: add %s=%s for what they send, or =%s for what 3.7 does", key, was, Tombstone)
			break
		}
	}
	return cmp.Or(DeleteHandling(mode), Tombstone)
}

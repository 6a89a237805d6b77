package feed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

func (f *Feed) findPartner(ctx context.Context, log change.Log, c *checkpoint) (change.Share, error) {
	if f.config.Partner == nil || f.skipping != nil {
		return nil, nil
	}
	return f.config.Partner.Find(ctx, log, c != nil, cmp.Or(c, new(checkpoint)).Partner)
}

// meetPartner moves the feed to its partner's position, if that is the newer. One that is only written later than the
// feed's still counts: the partner has then repeated changes, and the feed must repeat those that came after them.
func (f *Feed) meetPartner(ctx context.Context, log change.Log, writer change.Writer, saved *stored) (_ *sharing, err error) {
	s := new(sharing)
	if s.share, err = f.findPartner(ctx, log, saved.checkpoint); s.share == nil || err != nil {
		return s, err
	}
	err = s.share.CheckStopped(ctx)
	if err == nil && (s.share.Leads() || !saved.started()) {
		err = f.takeOver(ctx, s.share, log, writer, saved)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	saved.checkpoint.Partner = s.share.Place()
	return s, nil
}

// TakeTurn moves a stopped feed to its partner's position, if that is the newer, and delivers nothing.
// Without it, the next run would undo a seek.
func (f *Feed) TakeTurn(ctx context.Context) error {
	if f.config.Partner == nil {
		return nil
	}
	seen, err := f.look(ctx)
	if err != nil {
		return err
	}
	// Opening the sink would fence a feed that is running, whose partner never leads.
	return f.ifPartnerLeads(ctx, seen, func(log change.Log, share change.Share) error {
		writer, state, err := f.config.Sink.Open(ctx)
		if err != nil {
			return err
		}
		defer writer.Close()
		// A run in between would have taken the turn, and gone past it.
		if !bytes.Equal(state[change.CheckpointKey], seen.sealed()) {
			return errRanMeanwhile
		}
		saved, err := loadState(state)
		if err != nil {
			return err
		}
		return f.takeOver(ctx, share, log, writer, &saved)
	})
}

// foreseeTurn makes a state what TakeTurn would make it, in memory only.
func (f *Feed) foreseeTurn(ctx context.Context, s *seen) error {
	return f.ifPartnerLeads(ctx, *s, func(log change.Log, share change.Share) error {
		h, err := f.resumePartner(ctx, share)
		if err != nil || h.Position == "" {
			return err
		}
		state := draft{}
		maps.Copy(state, s.State)
		s.State = change.State(state)
		return f.saveHandover(ctx, share, log, state, &s.stored, h)
	})
}

// ifPartnerLeads acts on a partner that has the newer position, and fails if that one is running.
func (f *Feed) ifPartnerLeads(ctx context.Context, s seen, act func(change.Log, change.Share) error) error {
	if f.config.Partner == nil {
		return nil
	}
	log, err := f.config.Source.Connect(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	share, err := f.config.Partner.Find(ctx, log, true, cmp.Or(s.checkpoint, new(checkpoint)).Partner)
	if share == nil || err != nil {
		return err
	}
	defer share.Close()
	if s.started() && !share.Leads() {
		return nil
	}
	if err := share.CheckStopped(ctx); err != nil {
		return err
	}
	return act(log, share)
}

func (f *Feed) resumePartner(ctx context.Context, share change.Share) (change.Handover, error) {
	if f.config.OnlyCopy {
		return change.Handover{}, change.Configf("there is a position in %s, and a feed that only copies has none to take over: "+
			"to copy the tables again, give --with takeover=false", share.Place())
	}
	h, err := share.Resume(ctx)
	if err == nil && h.Position == "" && f.config.Start != StartSnapshot {
		err = change.Configf("the position in %s is from an unfinished snapshot, and its log is gone: give --start snapshot; "+
			"or, to begin at the log's end, --with takeover=false", share.Place())
	}
	return h, err
}

func (f *Feed) takeOver(ctx context.Context, share change.Share, log change.Log, writer change.Writer, saved *stored) error {
	h, err := f.resumePartner(ctx, share)
	if err == nil && h.Position == "" {
		h.Start, err = log.Create(ctx)
	}
	if err == nil {
		err = f.saveHandover(ctx, share, log, writer, saved, h)
	}
	if err != nil {
		return err
	}
	if store, can := f.config.Sink.(change.Store); can && h.Recopy != nil {
		if err := store.Post(ctx, Request{Version: requestVersion, Tables: h.Recopy, Where: "true", Asked: time.Now().UTC()}.entry()); err != nil {
			return err
		}
	}
	c := saved.checkpoint
	f.config.Logger.Info("taking over", "from", c.Partner, "position", c.Position.Brief(), "copy", c.Unlisted)
	return share.Claim(ctx)
}

func (f *Feed) saveHandover(ctx context.Context, share change.Share, log change.Log, writer change.Writer, saved *stored, h change.Handover) error {
	from, copies := *saved, f.config.Start == StartSnapshot
	if !from.started() {
		from.checkpoint = &checkpoint{copyState: copyState{Whole: copies}}
	}
	c, dictionary := jump(from, log.Server(), h.Start)
	if saved.started() && h.Dictionary != nil {
		if err := noteRenamings(log, from.sourceDictionary(), h.Dictionary, dictionary); err != nil {
			return err
		}
	}
	if c.Partner = share.Place(); h.Copying && copies && c.Copying == nil {
		c.Unlisted = true
	}
	if h.Delivered != nil {
		if err := f.findDelivered(ctx, h, &c.place); err != nil {
			return err
		}
	}
	for key := range saved.layers.dictionary() {
		dictionary[key] = slices.Clip(dictionary[key]) // nil removes it
	}
	next, entries := saved.next(c, dictionary)
	if err := writer.Commit(ctx, change.Mark{}, entries); err != nil {
		return err
	}
	*saved = next
	return nil
}

// checkPartner reports whether the next run would begin at the partner's position, or be refused for the lack of one.
func (f *Feed) checkPartner(ctx context.Context, s seen, r *Report) (decides bool) {
	if f.config.Partner == nil {
		return false
	}
	log, err := f.config.Source.Connect(ctx)
	if err != nil {
		return false // the other checks report it
	}
	defer log.Close()
	share, err := f.findPartner(ctx, log, s.checkpoint)
	if r.Source.Add(err); share == nil || err != nil {
		return err != nil
	}
	defer share.Close()
	if err := share.CheckStopped(ctx); err != nil {
		r.Source.Add(&change.Problem{Kind: "takeover", Warning: errors.Is(err, change.ErrConfig), Cause: err.Error()})
	}
	if s.started() && !share.Leads() {
		return false
	}
	h, err := f.resumePartner(ctx, share)
	if r.Source.Add(err); err == nil {
		r.Position, r.Takeover = h.Position, share.Place()
		r.Copies = h.Copying && f.config.Start == StartSnapshot
	}
	return true
}

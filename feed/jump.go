package feed

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// startAnew lets go of the log that the source keeps for the feed, and has it keep the log from its end.
func (f *Feed) startAnew(ctx context.Context, log change.Log) (change.Start, error) {
	if err := f.config.Source.Drop(ctx, true); err != nil {
		return change.Start{}, err
	}
	return log.Create(ctx)
}

// jump returns the state at another start. The copies go on, and so does the clock.
func jump(from stored, server change.Server, to change.Start) (*checkpoint, change.Dictionary) {
	c := *from.checkpoint
	c.Source, c.place, c.Since = server.Identity, place{Position: to.Position, Clock: c.Clock}, to.Since
	c.Stopped, c.Rewind = nil, nil
	dictionary := from.layers.dictionary()
	for key := range from.sourceDictionary() {
		delete(dictionary, key)
	}
	maps.Copy(dictionary, to.Dictionary)
	return &c, dictionary
}

// saveMove commits a checkpoint and a whole dictionary in the place of the saved ones, with the record of the move.
func (f *Feed) saveMove(ctx context.Context, writer change.Writer, saved stored, c *checkpoint, dictionary change.Dictionary, record Seek) (stored, error) {
	for key, old := range saved.layers.dictionary() {
		if value, kept := dictionary[key]; !kept {
			dictionary[key] = nil
		} else if bytes.Equal(value, old) {
			delete(dictionary, key)
		}
	}
	c.Seeks = slices.Concat(c.Seeks[max(0, len(c.Seeks)+1-seeksKept):], []Seek{record})
	next, entries := saved.next(c, dictionary)
	if err := writer.Commit(ctx, change.Mark{}, entries); err != nil {
		return saved, err
	}
	f.config.Logger.Warn("moved the feed", "from", record.From, "to", record.To, "back", record.Back,
		"transactions", record.Transactions, "changes", record.Changes, "uncounted", record.Uncounted)
	return next, nil
}

// passLostLog moves the feed to the log's end, from where it mends the sink.
func (f *Feed) passLostLog(ctx context.Context, log change.Log, writer change.Writer, saved stored) (stored, error) {
	start, err := f.startAnew(ctx, log)
	if err != nil {
		return saved, err
	}
	c, dictionary := jump(saved, log.Server(), start)
	if err := noteRenamings(log, saved.sourceDictionary(), start.Dictionary, dictionary); err != nil {
		return saved, err
	}
	c.Gap, c.GapListed = true, false
	record := Seek{Time: time.Now().UTC(), From: saved.checkpoint.Position.Brief(), To: c.Position.Brief(), Uncounted: "the log was given up or lost"}
	if saved, err = f.saveMove(ctx, writer, saved, c, dictionary, record); err == nil {
		f.lostLog = false
	}
	return saved, err
}

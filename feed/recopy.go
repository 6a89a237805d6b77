package feed

import (
	"context"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
	"github.com/tailrace-cdc/tailrace/transform"
	"github.com/tailrace-cdc/tailrace/verify"
)

// Receipt describes a request that has been stored.
type Receipt struct {
	Request
	// Running is nil if it cannot be told whether the feed is.
	Running *bool
	// Truncated lists the tables whose rows follow a truncate event.
	Truncated []change.TableName
	// Swept says that the rows which the source no longer has are deleted from the sink, and Anywhere that the condition
	// does not limit which.
	Swept, Anywhere bool
}

// sweeps reports whether a recopy is followed by deletes. A truncate clears a table, but leaves a topic's records.
func sweeps(config *Config, server change.Server, truncates bool) bool {
	_, hasTopics := config.Sink.(change.TopicMirror)
	return (hasTopics || !truncates) && verify.Readable(config.Sink, config.Format, server) == nil
}

// Recopy asks the feed, running or stopped, to copy a table again: the rows that meet an SQL condition or, without
// one, all of them, after a truncate event unless its options drop that. It first checks all that can be known without
// reading the rows.
func (f *Feed) Recopy(ctx context.Context, table, where string) (r Receipt, err error) {
	seen, err := f.lookAtStarted(ctx)
	switch {
	case err != nil:
		return r, err
	case seen.checkpoint.Finished:
		return r, errFinished
	}
	log, _, err := f.connectAside(ctx, seen)
	if err != nil {
		return r, err
	}
	defer log.Close()
	tables, err := log.CheckCopy(ctx, seen.sourceDictionary(), table, where)
	if err != nil {
		return r, err
	}
	// The two would become one copy of every row, from the first again.
	state := seen.layers.dictionary()
	if i := slices.IndexFunc(tables, func(t change.TableName) bool { return snapshot.CopiesWhole(state, t) }); i >= 0 && where != "" {
		return r, change.Configf("table %s is being copied whole, and --where would make that start again: ask once `tailrace status` no longer shows it", tables[i])
	}
	r = Receipt{Request: Request{Version: requestVersion, Tables: tables, Where: where, Asked: time.Now().UTC()}, Running: seen.Running}
	r.Swept = sweeps(&f.config, log.Server(), false) && !slices.Contains(f.config.Transform.Skipped, change.Delete)
	_, r.Anywhere = f.config.Sink.(change.TopicMirror)
	if where == "" {
		if r.Truncated, err = f.truncated(ctx, log, seen, tables); err != nil {
			return r, err
		}
	}
	if r.Running == nil {
		survey, _ := log.Survey(ctx) // it only words the answer
		r.Running = survey.Running
	}
	return r, f.config.Sink.(change.Store).Post(ctx, r.entry())
}

// truncated returns the tables for which a whole copy sends a truncate event, and refuses one that would stop the feed.
func (f *Feed) truncated(ctx context.Context, log surveyedLog, s seen, tables []change.TableName) (sent []change.TableName, err error) {
	var ancestors map[change.TableName][]change.TableName
	if source, can := log.(change.Genealogist); can && len(f.config.Transform.EventFilters) > 0 {
		if ancestors, err = source.Ancestors(ctx, s.sourceDictionary(), tables); err != nil {
			return nil, err
		}
	}
	transformer := transform.New(f.config.Transform, log, f.config.Logger)
	for _, name := range tables {
		switch fate := change.TruncatesOf(f.config.Format, name); {
		case transformer.DropsTruncates(&change.Table{TableName: name, Ancestors: ancestors[name]}):
		case f.sweepsInstead(ctx, log, s, name, fate):
		case fate == change.TruncateStops:
			return nil, change.Configf("copying all of table %s begins with a truncate, which has no message in this format and would stop the feed: "+
				"ask with --where true, which sends every row and deletes none; or give --with skipped.operations=t both to the feed and here", name)
		case fate == change.TruncateSent:
			sent = append(sent, name)
		}
	}
	return sent, nil
}

// sweepsInstead foresees mender.sweepsInstead. What cannot be asked, the feed finds out for itself.
func (f *Feed) sweepsInstead(ctx context.Context, log surveyedLog, s seen, table change.TableName, fate change.TruncateFate) bool {
	if stops, _ := truncateStops(ctx, &f.config, log.Server(), table, fate); !stops {
		return false
	}
	_, keyless := log.CheckCopy(ctx, s.sourceDictionary(), table.String(), "true")
	return keyless == nil
}

// truncateStops reports whether a truncate would stop a feed that could delete by key instead.
func truncateStops(ctx context.Context, config *Config, server change.Server, table change.TableName, fate change.TruncateFate) (bool, error) {
	sink, hasTopics := config.Sink.(change.TopicMirror)
	topicOf, unreadable := change.TopicsOf(config.Format, server)
	if sweeps := hasTopics && unreadable == nil; !sweeps || fate != change.TruncateSent {
		return sweeps && fate == change.TruncateStops, nil
	}
	return sink.Compacts(ctx, topicOf(table))
}

package mysql

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/archive"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// Archiving describes a run that keeps a server's logs.
type Archiving struct {
	// To is a folder or a bucket's URL.
	To string
	// From is a point in the first log of a new archive.
	From change.Waypoint
	// Retention, unless it is 0, is how long a log is kept after its last commit.
	Retention     time.Duration
	UntilCaughtUp bool
	// OnStreaming is called each time that the log is open.
	OnStreaming func()
}

// Archive copies the logs of all the server's databases until ctx ends, it has caught up, or something fails. Another
// call goes on from there.
func (s *Source) Archive(ctx context.Context, config Archiving) error {
	whole := *s
	whole.database, whole.config.Tables, whole.verbatim = "", change.Selection{}, true
	l, err := whole.connect(ctx)
	if err != nil {
		return err
	}
	defer l.Close()
	// What has been read is stored after ctx has ended too.
	to, err := archive.Open(context.WithoutCancel(ctx), config.To)
	if err != nil {
		return err
	}
	a := &archiver{config: config, committed: archive.Entries{}, pending: archive.Entries{}}
	if a.out, err = to.NewWriter(); err != nil {
		return err
	}
	defer a.out.Close()
	if err := a.prepare(ctx, l); err != nil {
		return err
	}
	err = l.dump(ctx, a.decoder, a.decoder.known.ReplicaID)
	if gap, purged := errors.AsType[*gapError](err); purged {
		return fmt.Errorf("%w: keep this archive, and begin another in an empty folder", gap)
	} else if errors.Is(err, errScanned) || errors.Is(err, change.ErrEndOfLog) {
		err = nil
	}
	return cmp.Or(a.publish(), err)
}

// archiver is the receiver of a decoder that follows DDL, and copies each event as it comes.
type archiver struct {
	scanner
	config  Archiving
	decoder *decoder
	out     *archive.Writer

	// latest is the greatest commit time before the cursor.
	latest int64
	// pending holds the open transaction's changes to the dictionary, and committed those since the last mark.
	pending, committed archive.Entries
	blind              []change.TableName
	expired            time.Time
}

func (a *archiver) prepare(ctx context.Context, l *log) (err error) {
	var from change.Position
	var known *dictionary
	var h *hindsight
	if a.out.Index != nil {
		from, a.latest = cmp.Or(a.out.Next, a.out.Last().Position), a.out.Last().Latest
		known, err = a.resume(l)
	} else if from, a.latest, err = a.firstFile(ctx, l); err == nil {
		first, _, _ := decodePosition(from)
		if _, known, err = l.archivedBase([]position{first}, from); known == nil && err == nil {
			h, known, err = l.lookBackAtAll(ctx, from)
		}
	}
	if err == nil && a.config.UntilCaughtUp {
		a.end, err = l.End(ctx)
	}
	if err != nil {
		return err
	}
	d, err := l.newDecoder(ctx, from, known, a)
	if err != nil {
		return err
	}
	a.decoder, d.onlyDDL, d.hindsight = d, true, h
	known.Changed, known.Missing = func(name change.TableName) { a.Remember(known.entry(name)) }, d.missing
	d.watch.event = a.copyEvent
	d.watch.learned = func(t *schema.Table) {
		a.out.Learned = append(a.out.Learned, archive.Learned{Offset: d.txn.start, Table: marshal(t)})
	}
	d.watch.blind = func(name change.TableName) { a.blind = append(a.blind, name) }
	return nil
}

func (a *archiver) resume(l *log) (*dictionary, error) {
	if err := l.checkOwner(a.out.Archive, a.out.Server); err != nil {
		return nil, err
	}
	entries, err := a.out.Dictionary(a.out.Name, a.out.Marks)
	if err != nil {
		return nil, err
	}
	return l.decodeDictionary(entries)
}

// firstFile returns the start of the file that has the first point, and a time that no earlier commit is later than.
func (a *archiver) firstFile(ctx context.Context, l *log) (at change.Position, latest int64, err error) {
	p, err := l.parsePoint(a.config.From)
	if err != nil {
		return "", 0, err
	}
	files, err := l.listFiles(ctx)
	if err != nil {
		return "", 0, err
	}
	place := files[0]
	if p != (point{}) {
		if at, _, err = l.locate(ctx, files, p); errors.Is(err, errTooEarly) {
			b, err := l.oldest(ctx, files)
			return "", 0, cmp.Or(err, b.refuse(a.config.From))
		} else if err != nil {
			return "", 0, err
		}
		place, _, _ = decodePosition(at)
	}
	b, err := l.oldest(ctx, []position{place})
	return b.at, b.since.UnixMicro() - 1, err
}

func (a *archiver) copyEvent(e *event, raw []byte, tail *io.SectionReader) (err error) {
	d, offset := a.decoder, int64(e.offset)
	if e.kind == descriptionEvent && offset == firstEventOffset && d.file != a.out.Name {
		if err := a.beginFile(e); err != nil {
			return err
		}
	}
	if e.kind == startEncryptionEvent {
		offset = int64(binary.LittleEndian.Uint32(raw[endAt:])) - int64(len(raw))
	}
	if a.out.Index == nil || offset <= 0 {
		return nil
	}
	if a.out.Written == 0 {
		_, err = io.WriteString(a.out, logMagic)
	}
	switch {
	case err != nil, offset < a.out.Written:
		return err
	case offset > a.out.Written:
		return fmt.Errorf("the server has left out the events of %s from offset %d to %d, so it cannot be copied byte for byte: archive another server", d.file, a.out.Written, offset)
	}
	if _, err = a.out.Write(raw); err == nil && tail != nil {
		_, err = io.Copy(a.out, io.NewSectionReader(tail, 0, tail.Size()))
	}
	if err == nil && e.kind == tableMapEvent && d.attached {
		d.settleLabels(e)
	}
	return err
}

func (a *archiver) beginFile(description *event) error {
	d := a.decoder
	a.mark()
	start := d.at
	start.enter(d.file, description.seconds)
	server, schemas := map[string]string{}, archive.Entries{}
	for _, name := range archivedVariables {
		server[name] = d.log.variables[name]
	}
	for key, value := range d.known.entries() {
		schemas[key] = value
	}
	first := archive.Mark{Offset: firstEventOffset, Position: start.encode(d.gtids.String()), Latest: a.latest}
	slog.Info("archiving", "file", d.file)
	clear(d.labelled)
	a.expired = time.Time{}
	return a.out.Begin(d.file, server, first, schemas)
}

// mark notes the cursor, if it is in the file being written.
func (a *archiver) mark() {
	if d := a.decoder; a.out.Index != nil && d.at.file == a.out.Name && a.out.Next == "" && int64(d.at.offset) > max(a.out.Size, firstEventOffset) {
		a.out.Mark(archive.Mark{Offset: int64(d.at.offset), Position: d.Position(), Latest: a.latest, Changes: a.committed})
		a.committed = archive.Entries{}
	}
}

func (a *archiver) publish() error {
	a.mark()
	if err := a.out.Publish(); err != nil || a.config.Retention == 0 || time.Since(a.expired) < time.Minute {
		return err
	}
	a.expired = time.Now()
	removed, err := a.out.Expire(a.expired.Add(-a.config.Retention))
	if removed != nil {
		slog.Info("removed what is past its retention", "files", removed)
	}
	return err
}

func (a *archiver) Attach(cursor change.Cursor) error {
	a.config.OnStreaming()
	slog.Info("streaming", "from", cursor.Position().Brief())
	return a.scanner.Attach(cursor)
}

func (a *archiver) Remember(key string, value []byte) { a.pending[key] = value }

func (a *archiver) Commit() error {
	d := a.decoder
	a.latest = max(a.latest, d.txn.CommitTime)
	if len(a.pending) > 0 {
		maps.Copy(a.committed, a.pending)
		clear(a.pending)
	}
	for _, table := range a.blind {
		a.out.NoteBlind(archive.Blind{Table: table, After: d.Position(), CommitTime: d.txn.CommitTime})
	}
	if a.blind = a.blind[:0]; a.out.Wants(int64(d.at.offset)) {
		if a.mark(); a.out.Due() {
			if err := a.publish(); err != nil {
				return err
			}
		}
	}
	return a.scanner.Commit()
}

func (a *archiver) Flush() error {
	if a.out.Due() {
		return a.publish()
	}
	return nil
}

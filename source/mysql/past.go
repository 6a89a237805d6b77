package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sort"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/archive"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// A feed that begins in the past needs the schemas of that moment. They come from a base, which is a dictionary at an
// earlier place, and the DDL since. The base is an archive's, or has those of the catalogue's tables that no later DDL
// has touched. Rows that a base leaves unreadable bound how early a feed can begin.

// bound is the earliest start that something allows.
type bound struct {
	at    change.Position
	since time.Time
	// limit completes the sentence "No feed can begin earlier because…".
	limit string
}

func (b bound) allows(at change.Position) bool { return b.at == "" || orderOf(b.at) <= orderOf(at) }

func (b bound) refuse(from change.Waypoint) error {
	return change.TooEarly(from, b.limit, b.at, b.since)
}

func (l *log) blindBound(b archive.Blind) bound {
	return bound{b.After, l.justAfter(b.CommitTime), fmt.Sprintf("the log has earlier rows of %s, whose schema of that time is not known "+
		"(--with schema=FILE supplies it, and %s leaves the table out)", b.Table, l.config.Tables.Without(b.Table))}
}

// CheckStart implements change.Seeker.
func (l *log) CheckStart(ctx context.Context, from, until change.Waypoint) error {
	if err := l.Check(ctx); err != nil {
		return err
	}
	start, err := l.CreateAt(ctx, from, until)
	l.sought = &start
	return err
}

// CreateAt implements change.Seeker.
func (l *log) CreateAt(ctx context.Context, from, until change.Waypoint) (start change.Start, err error) {
	if l.sought != nil {
		return *l.sought, nil
	}
	first, err := l.parsePoint(from)
	if err != nil {
		return start, err
	}
	last, err := l.parseLast(ctx, until)
	if err != nil {
		return start, err
	}
	files, err := l.listFiles(ctx)
	if err != nil {
		return start, err
	}
	var dump *schemaFile
	if l.config.SchemaFile != "" {
		if dump, err = l.readSchemaFile(ctx, files); err != nil {
			return start, err
		}
	}
	if first == (point{}) {
		var b bound
		if b, err = l.earliest(ctx, files, dump, last); err == nil && orderOf(b.at) > (position{file: files[0].file, offset: firstEventOffset}).order() {
			l.config.Logger.Warn("the earliest start is after the log's", "at", b.at.Brief(), "because", b.limit)
		}
		start.Position = b.at
	} else if start.Position, start.Since, err = l.locate(ctx, files, first); errors.Is(err, errTooEarly) {
		b, err := l.surveyBound(ctx, files)
		return start, cmp.Or(err, b.refuse(from))
	}
	if err != nil {
		return start, err
	}
	if last.place.file != "" && first.place.order() > last.place.order() {
		return start, change.Configf("--until %s is before --start %s: give them the other way round", until, from)
	}
	known, b, err := l.knownAt(ctx, files, start.Position, dump, last)
	switch {
	case err != nil:
		return start, err
	case !b.allows(start.Position):
		return start, b.refuse(from)
	}
	switch start.Dictionary = known.entries(); {
	case known.Partial: // its tables are yet to be met
		return start, nil
	case l.archive != nil: // or to be made
		return start, l.checkTables(known).Enforce(l.config.Logger)
	}
	return start, l.checkStarting(known).Enforce(l.config.Logger)
}

func (l *log) parseLast(ctx context.Context, until change.Waypoint) (point, error) {
	last, err := l.parsePoint(until)
	if err != nil || last.id == (gtid{}) {
		return last, err
	}
	after, err := l.PositionOf(ctx, until.Position)
	place, _, _ := decodePosition(after)
	return point{place: place}, err
}

// oldest returns the bound that the files set.
func (l *log) oldest(ctx context.Context, files []position) (b bound, err error) {
	file := files[0].file
	b.limit = "the server's oldest log is " + file
	if served, _ := l.listServed(ctx); indexOfFile(served, file) < 0 {
		b.limit = fmt.Sprintf("the oldest log that can be read from the archive %s is %s", l.archive, file)
	}
	if b.at, err = l.startOf(ctx, file); err == nil {
		b.since, err = l.firstTimeOf(ctx, file)
	}
	return b, err
}

// earliest returns the bound that the files and the schemas set together, for a feed that reads up to a point.
func (l *log) earliest(ctx context.Context, files []position, dump *schemaFile, until point) (bound, error) {
	b, err := l.oldest(ctx, files)
	if err != nil {
		return b, err
	}
	if dump != nil {
		return b, nil
	}
	_, blind, err := l.knownAt(ctx, files, b.at, dump, until)
	if !blind.allows(b.at) {
		b = blind
	}
	return b, err
}

// surveyedBytes is the most of a server's log that is read only to report on it.
const surveyedBytes = 256 << 20

// surveyBound is earliest, unless that takes more than a short scan.
func (l *log) surveyBound(ctx context.Context, files []position) (bound, error) {
	size := uint64(bytesAfter(position{}, files))
	x, err := l.indexOf(files[0].file)
	if err != nil {
		return bound{}, err
	} else if l.offline || x != nil || size <= surveyedBytes {
		return l.earliest(ctx, files, nil, point{})
	}
	b, err := l.oldest(ctx, files)
	b.limit += fmt.Sprintf(", and DDL may allow only a later start: `tailrace check --start earliest` reads the %s of logs to find out", humanize.Bytes(size))
	return b, err
}

// knownAt returns the schemas at a place, and the bound that unreadable rows from there to a point set, if any do.
func (l *log) knownAt(ctx context.Context, files []position, at change.Position, dump *schemaFile, until point) (known *dictionary, b bound, err error) {
	if dump != nil {
		known, err = l.knownFromDump(ctx, files, at, dump)
		return known, b, err
	}
	from, known, err := l.archivedBase(files, at)
	switch {
	case err != nil:
	case known != nil:
		if b, err = l.archivedBound(files, at, until); err == nil {
			_, err = l.scan(ctx, from, at, known, nil)
		}
	case l.offline:
		place, _, _ := decodePosition(at)
		known = l.newDictionary()
		if from, err = l.startOf(ctx, unbrokenBefore(files, place.file)); err == nil {
			_, err = l.scan(ctx, from, at, known, nil)
		}
	default:
		if known, b, err = l.catalogBase(ctx, at, until); err != nil || b.at == "" {
			return known, b, err
		}
		// Older logs may have the statements that made the table.
		if from, err = l.startOf(ctx, files[0].file); err != nil || orderOf(from) >= orderOf(at) {
			return known, b, err
		}
		if known, b, err = l.catalogBase(ctx, from, until); err == nil && b.allows(at) {
			_, err = l.scan(ctx, from, at, known, nil)
		}
	}
	return known, b, err
}

// archivedBase returns the archive's last mark up to a place, with its schemas, or nil if the log does not lead from one there.
func (l *log) archivedBase(files []position, at change.Position) (change.Position, *dictionary, error) {
	if l.archive == nil {
		return "", nil, nil
	}
	place, _, _ := decodePosition(at)
	archived, err := l.archive.List()
	i := sort.Search(len(archived), func(i int) bool { return archived[i].Number > fileNumber(place.file) }) - 1
	if err != nil || i < 0 || archived[i].Number < fileNumber(unbrokenBefore(files, place.file)) {
		return "", nil, err
	}
	x, err := l.indexOf(archived[i].Name)
	if x == nil || err != nil {
		return "", nil, err
	}
	marks := marksWhile(x, func(m archive.Mark) bool { return orderOf(m.Position) <= place.order() })
	entries, err := l.archive.Dictionary(archived[i].Name, marks)
	if err != nil {
		return "", nil, err
	}
	known, err := l.decodeDictionary(entries)
	if err == nil {
		known.header = l.newDictionary().header
	}
	return marks[len(marks)-1].Position, known, err
}

// archivedBound takes the unreadable rows that the archiver has met. It looks no further than the first file without
// any: only those that were logged before it began are common, and a feed stops at any others.
func (l *log) archivedBound(files []position, at change.Position, until point) (b bound, _ error) {
	place, _, _ := decodePosition(at)
	for _, end := range files[max(0, indexOfFile(files, place.file)):] {
		x, err := l.indexOf(end.file)
		if x == nil || err != nil || len(x.Blind) == 0 ||
			!until.precedes(&transaction{Txn: change.Txn{Order: orderOf(x.Marks[0].Position), CommitTime: x.Marks[0].Latest}}) {
			return b, err
		}
		for _, blind := range x.Blind {
			if l.selects(blind.Table) && b.allows(blind.After) {
				b = l.blindBound(blind)
			}
		}
	}
	return b, nil
}

// catalogBase returns what the catalogue proves of the schemas at a place, and the bound that goes with it.
func (l *log) catalogBase(ctx context.Context, at change.Position, until point) (known *dictionary, b bound, err error) {
	h, known, err := l.lookBackAtAll(ctx, at)
	if err != nil {
		return nil, b, err
	}
	doubtful := false
	for name := range h.last {
		doubtful = doubtful || name.Name != "" && l.selects(name)
	}
	if doubtful {
		b, err = l.findBlind(ctx, known, h, at, until)
	}
	return known, b, err
}

// lookBackAtAll returns the tables that have been the same since a place, with an unknown one for each other name.
func (l *log) lookBackAtAll(ctx context.Context, at change.Position) (*hindsight, *dictionary, error) {
	known := l.newDictionary()
	if l.offline {
		return nil, known, nil
	}
	h, err := l.lookBack(ctx, at, func(_ change.TableName, besideCaptured bool) bool { return besideCaptured })
	if err != nil {
		return nil, nil, err
	}
	same := h.last.after(l, h.reading, 0)
	for name := range h.last {
		if name.Name != "" {
			known.Forget(name)
		} else {
			known.SetDatabase(name.Schema, &schema.Database{})
		}
	}
	same.mark(known)
	for _, t := range same.tables {
		known.Add(t)
	}
	return h, known, nil
}

// findBlind reads the log as a feed would, and returns the bound after the last rows that it could not have decoded.
func (l *log) findBlind(ctx context.Context, known *dictionary, h *hindsight, from change.Position, until point) (b bound, err error) {
	if known, err = l.decodeDictionary(known.entries()); err != nil {
		return b, err
	}
	var table change.TableName
	_, err = l.scan(ctx, from, "", known, func(d *decoder) {
		d.hindsight, known.Missing = h, d.missing
		d.watch.txn = until.stop
		d.watch.blind = func(name change.TableName) { table = name }
		d.watch.moved = func() error {
			if table.Name != "" {
				b, table = l.blindBound(archive.Blind{Table: table, After: d.Position(), CommitTime: d.txn.CommitTime}), change.TableName{}
			}
			return nil
		}
	})
	return b, err
}

// stop ends a scan at the point.
func (p point) stop(t *transaction) error {
	if !p.precedes(t) {
		return errScanned
	}
	return nil
}

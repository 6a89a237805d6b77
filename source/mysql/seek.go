package mysql

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/source/mysql/archive"
)

var (
	endOfTime = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	// errTooEarly is the failure to locate a point that is before the oldest file.
	errTooEarly = errors.New("it is before the oldest log")
	placeForm   = regexp.MustCompile(`^(\S+\.\d+):(\d{1,12})$`)
)

// point is a change.Waypoint in this log's terms: a commit time, a place or a transaction.
type point struct {
	micros int64
	place  position
	id     gtid
}

func (l *log) parsePoint(p change.Waypoint) (at point, err error) {
	if m := placeForm.FindStringSubmatch(p.Position); m != nil {
		at.place.file = m[1]
		at.place.offset, _ = strconv.ParseUint(m[2], 10, 64)
		return at, nil
	}
	if p.Position == "" {
		if !p.Time.IsZero() {
			at.micros = max(1, p.Time.UnixMicro())
		}
		return at, nil
	}
	if at.id, err = parseGTID(p.Position); err != nil || at.id.mariaDB != l.isMariaDB() || !strings.EqualFold(at.id.String(), p.Position) {
		return at, change.Configf("%s is no place in this log: write a time such as 2026-03-01T12:00:00Z or -2h, a position such as binlog.000042:157, "+
			"or the GTID of one transaction", secret.Mask(p.Position))
	}
	return at, nil
}

// precedes reports whether a transaction is before the point. Any is before the zero point, or one that names a transaction.
func (p point) precedes(t *transaction) bool {
	return (p.micros == 0 || t.CommitTime < p.micros) && (p.place.file == "" || t.Order < p.place.order())
}

// PositionOf implements change.Seeker. That of a GTID is the end of its transaction.
func (l *log) PositionOf(ctx context.Context, text string) (change.Position, error) {
	p, err := l.parsePoint(change.Waypoint{Position: text})
	if err != nil {
		return "", err
	}
	files, err := l.listFiles(ctx)
	switch {
	case err != nil:
		return "", err
	case p.place.file != "":
		return p.place.encode(""), checkBaseName(files, p.place.file)
	}
	at, err := l.locateGTID(ctx, files, p.id, true)
	if errors.Is(err, errTooEarly) {
		err = change.Configf("--until %s is before the oldest log, %s: give a later one", text, files[0].file)
	}
	return at, err
}

func checkBaseName(files []position, name string) error {
	if baseName(name) != baseName(files[0].file) {
		return change.Configf("there is no log %s: they go from %s to %s", name, files[0].file, files[len(files)-1].file)
	}
	return nil
}

// locate returns the place just before the first transaction at a point. A time that no transaction has reached is at
// the log's end, and is returned too.
func (l *log) locate(ctx context.Context, files []position, p point) (at change.Position, since int64, err error) {
	switch {
	case p.micros != 0:
		return l.locateTime(ctx, files, p.micros)
	case p.place.file != "":
		at, err = l.locatePlace(ctx, files, p.place)
	default:
		at, err = l.locateGTID(ctx, files, p.id, false)
	}
	return at, 0, err
}

// indexOf returns nil for a file that is not archived.
func (l *log) indexOf(file string) (*archive.Index, error) {
	if l.archive == nil {
		return nil, nil
	}
	x, err := l.archive.Index(file)
	if x != nil {
		err = l.checkOwner(l.archive, x.Server)
	}
	return x, err
}

// marksWhile returns a file's marks from its start on, as long as they meet a condition.
func marksWhile(x *archive.Index, holds func(archive.Mark) bool) []archive.Mark {
	return x.Marks[:max(1, sort.Search(len(x.Marks), func(i int) bool { return !holds(x.Marks[i]) }))]
}

// entrance returns the last mark of a file that meets a condition, or else the file's start.
func (l *log) entrance(ctx context.Context, file string, holds func(archive.Mark) bool) (change.Position, error) {
	if x, err := l.indexOf(file); err != nil {
		return "", err
	} else if x != nil {
		marks := marksWhile(x, holds)
		return marks[len(marks)-1].Position, nil
	}
	before, err := l.gtidsBefore(ctx, file)
	if err != nil {
		return "", err
	}
	return position{file: file, offset: firstEventOffset, byGTID: l.hasGTIDs(), server: l.serverName()}.encode(before.String()), nil
}

func (l *log) startOf(ctx context.Context, file string) (change.Position, error) {
	return l.entrance(ctx, file, func(archive.Mark) bool { return false })
}

// lastFileWhere searches files of which only the first meet a condition. It returns -1 if none does.
func lastFileWhere(files []position, holds func(file string) (bool, error)) (i int, err error) {
	return sort.Search(len(files), func(i int) bool {
		var held bool
		if err == nil {
			held, err = holds(files[i].file)
		}
		return err != nil || !held
	}) - 1, err
}

func (l *log) locateTime(ctx context.Context, files []position, micros int64) (at change.Position, since int64, err error) {
	if l.isMariaDB() && micros%change.Second != 0 {
		micros -= micros % change.Second
		l.config.Logger.Warn("MariaDB logs whole seconds, so the feed begins with all of that one", "start", change.Waypoint{Time: time.UnixMicro(micros)})
	}
	i, err := lastFileWhere(files, func(file string) (bool, error) {
		latest, err := l.latestAtStartOf(ctx, file)
		return latest < micros, err
	})
	if err == nil && i < 0 {
		var first time.Time
		if first, err = l.firstTimeOf(ctx, files[0].file); err == nil && micros < first.UnixMicro() {
			err = errTooEarly
		}
	}
	if err == nil {
		at, err = l.entrance(ctx, files[max(i, 0)].file, func(m archive.Mark) bool { return m.Latest < micros })
	}
	if err != nil {
		return "", 0, err
	}
	since = micros
	at, err = l.scan(ctx, at, "", l.newDictionary(), func(d *decoder) {
		d.watch.txn = func(t *transaction) error {
			if t.CommitTime < micros {
				return nil
			}
			since = 0
			return errScanned
		}
	})
	return at, since, err
}

// latestAtStartOf returns a time that no commit before a file is later than. Without an index that is the time of the next
// commit, which holds unless the clock has stepped back. A file's own time is only that of the statement that filled
// the one before.
func (l *log) latestAtStartOf(ctx context.Context, file string) (int64, error) {
	if x, err := l.indexOf(file); err != nil {
		return 0, err
	} else if x != nil {
		return x.Marks[0].Latest, nil
	}
	d := &decoder{log: l, follower: newFollower(nil), mariaDB: l.isMariaDB(), oceanBase: l.isOceanBase()}
	d.gtids, _ = l.parseGTIDs("")
	d.txn.CommitTime = endOfTime.UnixMicro()
	err := l.walk(ctx, position{file: file, offset: firstEventOffset}, func(_ *eventReader, e *event) error {
		if e.isGTID() {
			return cmp.Or(d.announce(e), errEndOfLog)
		}
		return nil
	})
	return d.txn.CommitTime, err
}

// firstTimeOf returns the first time from which a file has every commit. Its own has only seconds.
func (l *log) firstTimeOf(ctx context.Context, file string) (time.Time, error) {
	born, err := l.birthOf(ctx, file)
	if err != nil {
		return born, err
	}
	latest, err := l.latestAtStartOf(ctx, file)
	if x, _ := l.indexOf(file); x != nil || latest < born.Add(time.Second).UnixMicro() {
		return l.justAfter(latest), err
	}
	return born.Add(time.Second), err
}

// justAfter returns the first time that the log can tell from a commit's.
func (l *log) justAfter(micros int64) time.Time {
	if l.isMariaDB() {
		return time.Unix(micros/change.Second+1, 0)
	}
	return time.UnixMicro(micros + 1)
}

func (l *log) locatePlace(ctx context.Context, files []position, place position) (change.Position, error) {
	switch err := checkBaseName(files, place.file); {
	case err != nil:
		return "", err
	case fileNumber(place.file) < fileNumber(files[0].file):
		return "", errTooEarly
	case indexOfFile(files, place.file) < 0:
		return "", change.Configf("--start %s is in no log that there is: they go from %s to %s", place, files[0].file, files[len(files)-1].file)
	}
	from, err := l.entrance(ctx, place.file, func(m archive.Mark) bool { return uint64(m.Offset) <= place.offset })
	if err != nil {
		return "", err
	}
	var last position
	var reached uint64
	at, err := l.scan(ctx, from, "", l.newDictionary(), func(d *decoder) {
		d.watch.txn = func(t *transaction) error {
			if t.Order >= place.order() {
				return errScanned
			}
			last = position{file: t.File, offset: t.start}
			return nil
		}
		d.watch.event = func(*event, []byte, *io.SectionReader) error {
			if d.file == place.file {
				reached = d.offset
			}
			return nil
		}
		d.watch.moved = func() error {
			if d.atOrder <= place.order() {
				last = position{}
			} else if last.file != "" {
				return change.Configf("--start %s is inside the transaction from %s to %s: give one of those", place, last, d.at)
			}
			return nil
		}
	})
	if err == nil && reached < place.offset {
		err = change.Configf("--start %s is past the end of that file, which is %s:%d", place, place.file, reached)
	}
	return at, err
}

// locateGTID returns the place before a transaction, or after it.
func (l *log) locateGTID(ctx context.Context, files []position, id gtid, after bool) (change.Position, error) {
	wanted, _ := l.parseGTIDs(id.String())
	i, err := lastFileWhere(files, func(file string) (bool, error) {
		before, err := l.gtidsBefore(ctx, file)
		return err == nil && !before.covers(wanted), err
	})
	if err != nil || i < 0 {
		return "", cmp.Or(err, errTooEarly)
	}
	from, err := l.entrance(ctx, files[i].file, func(m archive.Mark) bool {
		_, text, _ := decodePosition(m.Position)
		before, err := l.parseGTIDs(text)
		return err == nil && !before.covers(wanted)
	})
	if err != nil {
		return "", err
	}
	found := false
	at, err := l.scan(ctx, from, "", l.newDictionary(), func(d *decoder) {
		d.watch.txn = func(t *transaction) error {
			if found = t.HasGTID && t.gtid == id; found && !after {
				return errScanned
			}
			return nil
		}
		d.watch.moved = func() error {
			if found {
				return errScanned
			}
			return nil
		}
	})
	if err == nil && !found {
		err = change.Configf("the log has no transaction %s: correct it, or give a time or a position", id)
	}
	return at, err
}

// unbrokenBefore returns the first of the files that lead up to one with none missing.
func unbrokenBefore(files []position, file string) string {
	i := max(0, indexOfFile(files, file))
	for i > 0 && successor(files[i-1].file) == files[i].file {
		i--
	}
	return files[i].file
}

package mysql

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/panics"
	"github.com/tailrace-cdc/tailrace/internal/spool"
	"github.com/tailrace-cdc/tailrace/source/mysql/archive"
)

const (
	logMagic, encryptedMagic = "\xfebin", "\xfdbin"
	versionSize              = 50
	// inUseFlag is on the description of a file that is being written, and is left out of its checksum.
	inUseFlag = 1
	// The size of a read doubles between these, so that a look at a file's first events costs little.
	firstReadSize, fullReadSize = 16 << 10, 512 << 10
)

// fileReader reads one archived log. Unlike a server's, it may stop or be damaged anywhere, so a transaction is given
// out only once all of it has been checked.
type fileReader struct {
	archive *archive.Archive
	file    archive.File
	// index is nil if there is none.
	index *archive.Index
	from  *archive.Reader
	eventReader

	description []byte
	version     string
	serverID    uint32
	mariaDB     bool
	// inUse says that the server had not closed the file, and ended that its last event is one that does.
	inUse, ended bool
	// torn says that it stops inside an event or a transaction, as after a crash.
	torn bool
	// rotatesTo is the file that its last event says comes next, if it does.
	rotatesTo string

	// inside says that a transaction has begun at start and not ended, and opened that it has more than one statement.
	inside, opened bool
	start          uint64
}

func (r *fileReader) errorf(offset uint64, format string, args ...any) error {
	return fmt.Errorf("%s in %s, at offset %d, %s", r.file.Stored, r.archive, offset, fmt.Sprintf(format, args...))
}

const decrypt = "is encrypted: fetch it through its server, with `tailrace archive` or `mysqlbinlog --read-from-remote-server --raw`"

// openFile reads a log's description.
func (l *log) openFile(f archive.File, index *archive.Index) (r *fileReader, err error) {
	r = &fileReader{archive: l.archive, file: f, index: index}
	if r.from, err = l.archive.Read(f); err != nil {
		return nil, err
	}
	if err = r.readDescription(); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *fileReader) readDescription() error {
	const fixed, longest = headerSize + 2 + versionSize + 5, 1 << 10
	head, err := appendFrom(nil, r.from, len(logMagic)+fixed)
	switch {
	case errors.Is(err, change.ErrTransient), errors.Is(err, change.ErrConfig), errors.Is(err, context.Canceled):
		return err
	case bytes.HasPrefix(head, []byte(encryptedMagic)):
		return r.errorf(0, decrypt)
	case !bytes.HasPrefix(head, []byte(logMagic)):
		return r.errorf(0, "is not a binary log: copy the server's file as it is, and not what mysqlbinlog prints")
	}
	r.offset, r.description = firstEventOffset, head[len(logMagic):]
	if err == nil {
		r.description, err = appendFrom(r.description, r.from, min(eventSize(r.description), longest)-fixed)
	}
	if err != nil {
		return r.cutShort(err)
	}
	r.inUse = r.description[flagsAt]&inUseFlag != 0
	r.description[flagsAt] &^= inUseFlag
	if err := r.check(r.description); err != nil || r.last.kind != descriptionEvent {
		return r.errorf(firstEventOffset, "has no description of its format, so it is damaged, or older than MySQL 5.7: copy the file again")
	}
	r.version, _, _ = strings.Cut(string(r.description[headerSize+2:][:versionSize]), "\x00")
	r.serverID, r.mariaDB = r.last.serverID, strings.Contains(r.version, "MariaDB")
	return nil
}

func (r *fileReader) close() {
	r.from.Close()
	r.eventReader.close()
}

// check takes the next event, and follows where transactions begin and end.
func (r *fileReader) check(raw []byte) error {
	at, e := r.offset, &r.last
	if err := r.parse(raw, nil); err != nil {
		return r.errorf(at, "has a damaged event: %s: copy the file again", strings.TrimPrefix(err.Error(), errMalformed.Error()+": "))
	}
	if e.kind == startEncryptionEvent && e.flags&ignorableFlag == 0 { // a server marks it so when it sends what follows in the clear
		return r.errorf(at, decrypt)
	}
	r.offset, r.ended = at+uint64(len(raw)), e.kind == rotateEvent || e.kind == stopEvent
	switch {
	case e.isGTID():
		if r.inside, r.opened, r.start = true, false, at; e.kind == mariaDBGTIDEvent {
			body := e.body()
			_, r.opened = readMariaDBGTID(e, &body)
		}
	case e.kind == xidEvent, e.kind == xaPrepareEvent, e.kind == payloadEvent:
		r.inside = false
	case e.kind == rotateEvent:
		body := e.body()
		body.Take(8)
		r.rotatesTo = string(body.Rest)
	case e.kind == incidentEvent:
		r.inside = r.inside && r.opened
	case e.isQuery():
		q, _ := r.readQuery(e) // the decoder reports one that is malformed
		switch verb := readMark(q.sql).verb; {
		case verb == markBegin, verb == markXAStart, createsWithRows(q.sql):
			r.opened = true
		case verb == markCommit, verb == markRollback, verb == markXARollback:
			r.opened = false
		}
		r.inside = r.opened
	}
	return nil
}

func (r *fileReader) cutShort(cause error) error {
	switch {
	case !errors.Is(cause, io.EOF) && !errors.Is(cause, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: %w: copy the file again", r.errorf(r.offset, "cannot be read"), cause)
	case r.inside:
		return r.errorf(r.start, "has a transaction whose end is missing, and none of it is delivered: "+
			"copy the whole file, or stop before it with --until %s:%d", r.file.Name, r.start)
	}
	return r.errorf(r.offset, "is cut short: copy the whole file, or stop before that with --until %s:%d", r.file.Name, r.offset)
}

// run is whole transactions. The start of a large one is in the spool.
type run struct {
	spool  *spool.Buffer
	events []byte
}

// pass gives use the events from an offset on. Another goroutine reads and checks them.
func (r *fileReader) pass(ctx context.Context, from uint64, beforeWait func() error, use eventUser) (err error) {
	ctx, stop := context.WithCancel(ctx)
	runs, spares := make(chan run, 2), make(chan []byte, 4)
	var failure error
	go func() {
		defer close(runs)
		defer panics.Recover(func(err error) { failure = err })
		failure = r.produce(ctx, from, runs, spares)
	}()
	defer func() {
		stop()
		for unused := range runs {
			unused.release()
		}
	}()
	for ctx.Err() == nil {
		if len(runs) == 0 && r.archive.IsRemote() {
			if err := beforeWait(); err != nil {
				return err
			}
		}
		next, more := <-runs
		if !more {
			return failure
		}
		if err := next.each(use); err != nil {
			return err
		}
		select {
		case spares <- next.events:
		default:
		}
	}
	return context.Cause(ctx)
}

func (r run) release() {
	if r.spool != nil {
		r.spool.Reset()
	}
}

func (r run) each(use eventUser) (err error) {
	defer r.release()
	if r.spool != nil {
		var raw []byte
		for from, left := bufio.NewReaderSize(r.spool.Reader(), fullReadSize), r.spool.Size(); left > 0; left -= int64(len(raw)) {
			if raw, err = appendFrom(raw[:0], from, headerSize); err == nil {
				raw, err = appendFrom(raw, from, eventSize(raw)-headerSize)
			}
			if err != nil {
				return fmt.Errorf("read back a large transaction: %w", err)
			}
			if err := use(raw, nil); err != nil {
				return err
			}
		}
	}
	for rest := r.events; len(rest) > 0 && err == nil; {
		size := eventSize(rest)
		err, rest = use(rest[:size:size], nil), rest[size:]
	}
	return err
}

func (r *fileReader) produce(ctx context.Context, from uint64, runs chan<- run, spares <-chan []byte) error {
	if from > r.offset {
		if err := r.from.Skip(int64(from - r.offset)); err != nil {
			return r.cutShort(err)
		}
		r.offset = from
	}
	source := &io.LimitedReader{R: r.from, N: math.MaxInt64}
	if r.index != nil {
		source.N = r.index.Size - int64(r.offset)
	}
	var pending run
	defer func() { pending.release() }()
	// Of pending's events, those up to checked are sound, and those up to whole end a transaction.
	for size, checked := firstReadSize, 0; ; size = min(2*size, fullReadSize) {
		pending.events = slices.Grow(pending.events, size)
		n, readErr := source.Read(pending.events[len(pending.events):][:size])
		pending.events = pending.events[:len(pending.events)+n]
		whole, err := r.checkAll(pending.events, &checked)
		switch {
		case whole > 0:
			var spare []byte
			select {
			case spare = <-spares:
			default:
			}
			rest := append(reuse(spare), pending.events[whole:]...)
			select {
			case runs <- run{pending.spool, pending.events[:whole]}:
				pending, checked = run{events: rest}, checked-whole
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		case checked >= spool.MemoryLimit && err == nil:
			if pending.spool == nil {
				pending.spool = new(spool.Buffer)
			}
			_, err = pending.spool.Write(pending.events[:checked])
			pending.events, checked = append(pending.events[:0], pending.events[checked:]...), 0
		}
		switch {
		case err != nil:
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(readErr, io.EOF) && len(pending.events) == 0 && !r.inside && (r.index == nil || source.N <= 0):
			return nil
		case errors.Is(readErr, io.EOF) && r.mariaDB && (r.inUse || r.index != nil && source.N <= 0):
			return &tornError{r.cutShort(readErr), r.file.Name}
		case readErr != nil:
			return r.cutShort(readErr)
		}
	}
}

// checkAll checks the events that are all there, and returns how many bytes of them end a transaction.
func (r *fileReader) checkAll(events []byte, checked *int) (whole int, _ error) {
	for rest := events[*checked:]; len(rest) >= headerSize; rest = events[*checked:] {
		size, end := eventSize(rest), binary.LittleEndian.Uint32(rest[endAt:])
		if size < headerSize || size > maxEventSize || end != 0 && end != uint32(r.offset)+uint32(size) {
			return whole, r.errorf(r.offset, "has a damaged event: its length or its position is wrong: copy the file again")
		} else if size > len(rest) {
			break
		}
		if err := r.check(rest[:size]); err != nil {
			return whole, err
		}
		if *checked += size; !r.inside {
			whole = *checked
		}
	}
	return whole, nil
}

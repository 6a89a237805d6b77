package mysql

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	firstEventOffset = 4
	// passerby is the replica id of a dump that ends where the log does, and that the server lets run beside any other.
	passerby = 0
	// The flags of a request.
	endsWithLogFlag, annotationsFlag = 1, 2
)

var (
	errEndOfLog  = errors.New("the log ends")
	errStreamCut = change.Transientf("the server has ended the stream, as it does when it shuts down")
	// errRewind has the decoder read again from its cursor.
	errRewind = errors.New("back to the cursor")
)

// dump reads the log from the decoder's position until something fails.
//
// It asks by file and offset, which the server serves at once, where a GTID set makes it search a whole file.
func (l *log) dump(ctx context.Context, d *decoder, replicaID uint32) error {
	defer d.release()
	for {
		if err := l.checkPosition(ctx, d); err != nil {
			return err
		}
		d.attached, d.summed, d.seam = false, false, seam{}
		switch err := l.receive(ctx, l.resumeAt(d.at), replicaID, d.out.Flush, d.event); {
		case errors.Is(err, errEndOfLog) && l.offline && d.attached:
			return change.ErrEndOfLog
		case errors.Is(err, errEndOfLog) && l.offline:
			return fmt.Errorf("%s in %s ends before position %s, up to which it has been read: copy the file again", d.at.file, l.archive, d.at)
		case hasCode(err, errReadingLog) && l.archive != nil && l.hasPurged(ctx, d.at.file):
			return change.Transientf("read the binary log after %s: %w", d.at, err)
		case errors.Is(err, errEndOfLog):
			return fmt.Errorf("read the binary log: %w", errStreamCut)
		case hasCode(err, errReadingLog) && strings.Contains(err.Error(), "same server_uuid"): // which has no code of its own
			return change.Fencedf("read the binary log after %s: %w: if another process runs this feed, stop one of the two", d.at, err)
		case hasCode(err, errReadingLog) && strings.Contains(err.Error(), "exceeded max_allowed_packet"): // nor has this, and no setting helps
			return fmt.Errorf("read the binary log after %s: the server cannot send a row change of over 1 GiB, counting both images of an update, "+
				"or its log is damaged there: keep rows smaller, then %s", d.at, change.StartAgain)
		case hasCode(err, errReadingLog):
			return fmt.Errorf("read the binary log after %s: %w: if another process runs this feed, stop one of the two; "+
				"if the log was purged, reset or damaged, %s", d.at, err, change.StartAgain)
		case !errors.Is(err, errRewind):
			return err
		}
	}
}

// resumeAt returns the event at which to ask for the log.
func (l *log) resumeAt(at position) position {
	// On MariaDB a first position is told from another server's by the events before it, unless those are too many to read.
	const worthReading = 64 << 20
	switch {
	case at.anchor != 0:
		at.offset = uint64(at.anchor)
	case l.isMariaDB() && at.offset < worthReading:
		at.offset = firstEventOffset
	}
	return at
}

// walk passes the events from a place to use, those in compressed transactions too, until it returns errEndOfLog or the
// log does end. It can run while the feed's own dump is open.
func (l *log) walk(ctx context.Context, from position, use func(*eventReader, *event) error) error {
	var f eventReader
	defer f.close()
	visit := func(e *event) error { return use(&f, e) }
	err := l.receive(ctx, from, passerby, func() error { return nil }, func(raw []byte, tail *io.SectionReader) error {
		e, err := &f.last, f.parse(raw, tail)
		switch {
		case err != nil:
		case e.kind == rotateEvent:
			err = f.rotate(e)
		case e.offset == 0 || f.fileOrder|e.offset < from.order():
		case e.kind == payloadEvent:
			err = f.unpack(e, visit)
		default:
			err = visit(e)
		}
		return f.place(e, err)
	})
	if errors.Is(err, errEndOfLog) {
		return nil
	}
	return err
}

// eventUser takes an event's bytes, which go on in the tail if there is one.
type eventUser func(raw []byte, tail *io.SectionReader) error

// receive passes the log's events to use: the archive's as long as the server lacks them, and then the server's.
func (l *log) receive(ctx context.Context, from position, replicaID uint32, beforeWait func() error, use eventUser) (err error) {
	if l.archive != nil {
		if from, err = l.replay(ctx, from, beforeWait, use); err != nil {
			return err
		}
	}
	for {
		err := l.receiveServed(ctx, from, replicaID, beforeWait, use)
		torn, isTorn := errors.AsType[*tornError](err)
		if !isTorn {
			return err
		}
		if err := l.checkRestart(ctx, torn); err != nil {
			return err
		}
		from = position{file: successor(torn.file), offset: firstEventOffset}
		if err := use(madeUpRotate(from, tornFlag), nil); err != nil {
			return err
		}
	}
}

// receiveServed spends a connection.
func (l *log) receiveServed(ctx context.Context, from position, replicaID uint32, beforeWait func() error, use eventUser) error {
	l.showReading(ctx, replicaID)
	// NONE says that we read checksums, and asks for none on the event that the server makes up before the first file's
	// description. The capability gets MariaDB's own events. The write timeout lets a slow sink hold up the stream for an hour.
	heartbeat := min(time.Second, l.config.Timeout/4).Nanoseconds()
	if _, err := l.query(ctx, "prepare to read the binary log", fmt.Sprintf("set @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "+
		"@master_heartbeat_period = %d, @source_heartbeat_period = %[1]d, @mariadb_slave_capability = 4, net_write_timeout = 3600", heartbeat)); err != nil {
		return err
	}
	c := l.conn
	l.conn = nil
	defer c.close()
	c.client.ResetSequence()
	if err := c.client.WritePacket(l.dumpRequest(from, replicaID)); err != nil {
		return l.explain(ctx, "ask for the binary log", err)
	}
	// The socket returns this failure as its own, which would blame the server for a full disk.
	var waitErr error
	defer c.socket.Stream(ctx, func() error {
		waitErr = beforeWait()
		return waitErr
	})()
	if l.live != nil && replicaID == l.live.known.ReplicaID {
		l.stream.Store(c.socket)
	}
	packets := packetReader{from: bufio.NewReaderSize(c.client.Conn.Conn, 64<<10)}
	defer packets.tail.Reset()
	for {
		packet, tail, err := packets.next()
		switch {
		case packets.failure != nil:
			return packets.failure
		case err != nil && waitErr != nil && ctx.Err() == nil:
			return waitErr
		case err != nil:
			return l.explain(ctx, "read the binary log", err)
		case len(packet) > 0 && packet[0] == gomysql.OK_HEADER:
			if err := use(packet[1:], tail); err != nil {
				return err
			}
		case len(packet) > 9 && packet[0] == gomysql.ERR_HEADER:
			return l.dumpError(ctx, c.client.HandleErrorPacket(packet))
		default:
			return errEndOfLog
		}
	}
}

func (l *log) dumpError(ctx context.Context, err error) error {
	switch torn := tornEvent.FindStringSubmatch(err.Error()); {
	case torn != nil && l.isMariaDB():
		return &tornError{err, torn[1]}
	case hasCode(err, errReadingLog) && strings.Contains(err.Error(), "GTID_MODE"): // which has no code of its own
		return change.Configf("read the binary log: %s: gtid_mode has changed since then: set it to ON_PERMISSIVE or OFF_PERMISSIVE "+
			"until the feed has caught up; nothing is lost", err.Error())
	case hasCode(err, errReadingLog):
		return err
	case hasCode(err, gomysql.ER_UNKNOWN_ERROR): // a failure to send, or of a plugin's hook
		return change.Transientf("read the binary log: %w", err)
	case hasCode(err, errMariaDBSameReplicaID):
		return change.Fencedf("read the binary log: %w: another process runs this feed: stop one of the two", err)
	case hasCode(err, gomysql.ER_ACCESS_DENIED_ERROR): // MySQL's word for a missing REPLICATION SLAVE
		err = gomysql.NewDefaultError(gomysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, "REPLICATION SLAVE")
	}
	return l.explain(ctx, "read the binary log", err)
}

func (l *log) dumpRequest(from position, replicaID uint32) []byte {
	if from.offset > math.MaxUint32 { // the request has 32 bits for it
		from.offset = firstEventOffset
	}
	var flags uint16
	if replicaID == passerby {
		flags = endsWithLogFlag
	}
	// Where events have no positions those are added up from their sizes, so the server must leave none out.
	if l.variables["binlog_legacy_event_pos"] != "" || l.isMariaDB() && l.verbatim {
		flags |= annotationsFlag
	}
	request := binary.LittleEndian.AppendUint32([]byte{4: gomysql.COM_BINLOG_DUMP}, uint32(from.offset))
	return append(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint16(request, flags), replicaID), from.file...)
}

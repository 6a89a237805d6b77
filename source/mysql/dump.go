package mysql

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
)

const firstEventOffset = 4

// dump reads the log from the decoder's position until something fails.
//
// It asks by file and offset, which the server serves at once, where a GTID set makes it search a whole file. The set
// serves when the file has been purged and the set proves that nothing in it was needed.
func (l *log) dump(ctx context.Context, d *decoder, replicaID uint32) error {
	byGTID, err := l.checkPosition(ctx, d.at, d.gtids)
	if err != nil {
		return err
	}
	c := l.conn
	l.conn = nil
	defer c.close()
	// NONE says that we read checksums, and asks for none on the event that the server makes up before the first file's
	// description. The write timeout lets a slow sink hold up the stream for an hour. The capability gets MariaDB's own events.
	heartbeat := min(time.Second, l.config.Timeout/4).Nanoseconds()
	if _, err := c.query(ctx, "prepare to read the binary log", fmt.Sprintf("set @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "+
		"@master_heartbeat_period = %d, @source_heartbeat_period = %[1]d, @mariadb_slave_capability = 4, net_write_timeout = 3600", heartbeat)); err != nil {
		return err
	}

	request := fileRequest(d.at, replicaID)
	if byGTID {
		request = gtidRequest(d.gtids.(*intervalSet).merged().Encode(), replicaID)
	}
	c.client.ResetSequence()
	if err := c.client.WritePacket(request); err != nil {
		return l.explain(ctx, "ask for the binary log", err)
	}
	defer c.socket.Stream(ctx, d.out.Flush)()
	defer d.held.close()
	packets := packetReader{from: bufio.NewReaderSize(c.client.Conn.Conn, 64<<10)}
	for {
		packet, err := packets.next()
		switch {
		case err != nil:
			return l.explain(ctx, "read the binary log", err)
		case len(packet) > 0 && packet[0] == gomysql.OK_HEADER:
			if err := d.event(packet[1:]); err != nil {
				return err
			}
		case len(packet) > 9 && packet[0] == gomysql.ERR_HEADER:
			return l.dumpError(ctx, c.client.HandleErrorPacket(packet), d.at)
		default:
			return change.Transientf("read the binary log: the server has ended the stream, as it does when it shuts down")
		}
	}
}

func (l *log) dumpError(ctx context.Context, err error, at position) error {
	switch {
	case hasCode(err, gomysql.ER_MASTER_FATAL_ERROR_READING_BINLOG):
		return fmt.Errorf("read the binary log after %s: %w: if another process runs this feed, stop one of the two; "+
			"if the log was purged or reset, %s", at, err, startAgain)
	case hasCode(err, gomysql.ER_ACCESS_DENIED_ERROR): // the server's word for a missing REPLICATION SLAVE
		err = gomysql.NewDefaultError(gomysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, "REPLICATION SLAVE")
	}
	return l.explain(ctx, "read the binary log", err)
}

// checkPosition makes sure that the server still has everything after a position, and says how to ask for it.
func (l *log) checkPosition(ctx context.Context, at position, read gtidSet) (byGTID bool, err error) {
	files, err := l.query(ctx, "list the binary logs", "show binary logs")
	if err != nil {
		return false, err
	}
	if i := slices.IndexFunc(files, func(file []string) bool { return file[0] == at.file }); i >= 0 {
		if size, _ := strconv.ParseUint(files[i][1], 10, 64); size < at.offset {
			return false, replacedError(at)
		}
		return false, nil
	}
	have, isMySQL := read.(*intervalSet)
	if !isMySQL {
		return false, replacedError(at)
	}
	sets, err := l.query(ctx, "read the purged GTIDs", "select @@global.gtid_purged")
	if err != nil {
		return false, err
	}
	// All that the feed has read was in the files that are gone, so in the same log it is all purged.
	purged, err := parseIntervals(sets[0][0])
	switch {
	case err != nil:
		return false, err
	case len(files) == 0 || fileNumber(files[0][0]) <= fileNumber(at.file) || !purged.merged().Contain(have.merged()):
		return false, replacedError(at)
	case at.byGTID && l.variables["gtid_mode"] == "ON" && have.merged().Contain(purged.merged()):
		return true, nil
	}
	return false, fmt.Errorf("the server has purged binary log %s, so there is a gap between position %s and its oldest log, %s: "+
		"raise binlog_expire_logs_seconds, then %s", at.file, at, files[0][0], startAgain)
}

func replacedError(at position) error {
	return fmt.Errorf("the server's binary log is not the one that the feed read up to %s: it was reset, or the server was restored, "+
		"so there is a gap: %s", at, startAgain)
}

func fileRequest(at position, replicaID uint32) []byte {
	offset := at.anchor
	if offset == 0 {
		if offset = firstEventOffset; at.offset <= math.MaxUint32 {
			offset = uint32(at.offset)
		}
	}
	request := binary.LittleEndian.AppendUint32([]byte{4: gomysql.COM_BINLOG_DUMP}, offset)
	return append(binary.LittleEndian.AppendUint32(append(request, 0, 0), replicaID), at.file...)
}

func gtidRequest(set []byte, replicaID uint32) []byte {
	request := binary.LittleEndian.AppendUint32([]byte{4: gomysql.COM_BINLOG_DUMP_GTID, 6: 0}, replicaID)
	request = binary.LittleEndian.AppendUint64(append(request, 0, 0, 0, 0), firstEventOffset) // after an empty file name
	return append(binary.LittleEndian.AppendUint32(request, uint32(len(set))), set...)
}

// packetReader reads the protocol's packets in place. The library's reader copies each into memory of its own.
type packetReader struct {
	from *bufio.Reader
}

// next returns a payload, which is good until the next call.
func (p packetReader) next() ([]byte, error) {
	var joined []byte
	for {
		header, err := p.from.Peek(4)
		if err != nil {
			return nil, err
		}
		size := int(binary.LittleEndian.Uint32(header)) & gomysql.MaxPayloadLen
		if joined == nil && 4+size <= p.from.Size() {
			packet, err := p.from.Peek(4 + size)
			if err != nil {
				return nil, err
			}
			_, err = p.from.Discard(len(packet))
			return packet[4:], err
		}
		_, _ = p.from.Discard(4) // they were just peeked at
		joined = slices.Grow(joined, size)[:len(joined)+size]
		if _, err := io.ReadFull(p.from, joined[len(joined)-size:]); err != nil || size < gomysql.MaxPayloadLen {
			return joined, err
		}
	}
}

package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const (
	limitSlot  = "server_limit"
	readBuffer = 4 << 20
)

// prepareLimit notes the end of the log. The function that it returns times the server sending the next n changes to
// a reader that throws them away.
func prepareLimit(from source, n int) (func() (time.Duration, error), error) {
	if from.Kind == testserver.Postgres {
		return func() (time.Duration, error) { return bestOfThree(from, n) }, from.createSlot(limitSlot)
	}
	status, err := from.Query("", "show binary log status")
	if err != nil {
		return nil, err
	}
	offset, err := strconv.ParseUint(status[0][1], 10, 32)
	return func() (time.Duration, error) { return discardBinlog(from, status[0][0], uint32(offset)) }, err
}

func discardBinlog(from source, file string, offset uint32) (time.Duration, error) {
	conn, err := client.Connect(from.Addr(), from.User, "", "")
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if _, err := conn.Execute("set @source_binlog_checksum = 'CRC32'"); err != nil {
		return 0, err
	}
	const replicaID = 99
	request := []byte{0, 0, 0, 0, mysql.COM_BINLOG_DUMP} // The client fills in the packet's header.
	request = binary.LittleEndian.AppendUint32(request, offset)
	request = binary.LittleEndian.AppendUint16(request, 1) // Stop at the end of the log.
	request = binary.LittleEndian.AppendUint32(request, replicaID)
	conn.ResetSequence()
	began := time.Now()
	if err := conn.WritePacket(append(request, file...)); err != nil {
		return 0, err
	}
	for stream := bufio.NewReaderSize(conn.Conn.Conn, readBuffer); ; {
		header, err := stream.Peek(5)
		if err != nil {
			return 0, err
		}
		size := 4 + int(binary.LittleEndian.Uint32(header)&0xffffff)
		switch header[4] {
		case mysql.EOF_HEADER:
			return time.Since(began), nil
		case mysql.ERR_HEADER:
			packet, _ := stream.Peek(size)
			return 0, fmt.Errorf("read the binlog: %q", packet)
		}
		if _, err := stream.Discard(size); err != nil {
			return 0, err
		}
	}
}

// bestOfThree reads the slot three times, and returns the shortest.
func bestOfThree(from source, n int) (time.Duration, error) {
	var times []time.Duration
	for attempt := range 3 {
		// A slot serves one reader at a time, and the last one's server process may still be ending.
		slot := fmt.Sprintf("%s_%d", limitSlot, attempt)
		if err := from.Exec(databaseName, fmt.Sprintf("select pg_copy_logical_replication_slot('%s', '%s')", limitSlot, slot)); err != nil {
			return 0, err
		}
		elapsed, err := discardSlot(from, slot, n)
		if err != nil {
			return 0, err
		}
		times = append(times, elapsed)
	}
	return slices.Min(times), nil
}

// pacedReader pauses whenever it has emptied the socket. PostgreSQL sends each message by itself, so a reader that
// keeps up makes it pay for a packet each. Behind a small, full receive window they pile up in the server's send buffer
// instead, and cross in a few large packets. A pause alone is erratic, as the kernel widens the window to cover it.
type pacedReader struct {
	socket  io.Reader
	emptied bool
}

const (
	receiveWindow = 64 << 10
	pause         = 10 * time.Millisecond
)

func (r *pacedReader) Read(buffer []byte) (int, error) {
	if r.emptied {
		time.Sleep(pause)
	}
	n, err := r.socket.Read(buffer)
	r.emptied = n < receiveWindow/4
	return n, err
}

func discardSlot(from source, slot string, n int) (time.Duration, error) {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, from.URL(databaseName)+"?sslmode=disable&replication=database&wal_sender_timeout=0")
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	if err := conn.Conn().(*net.TCPConn).SetReadBuffer(receiveWindow); err != nil {
		return 0, err
	}
	began := time.Now()
	conn.Frontend().Send(&pgproto3.Query{
		String: "START_REPLICATION SLOT " + slot + " LOGICAL 0/0 (proto_version '1', publication_names 'dbz_publication', binary 'true')",
	})
	if err := conn.Frontend().Flush(); err != nil {
		return 0, err
	}
	stream := pgproto3.NewFrontend(bufio.NewReaderSize(&pacedReader{socket: conn.Conn()}, readBuffer), io.Discard)
	for n > 0 {
		message, err := stream.Receive()
		if err != nil {
			return 0, err
		}
		switch message := message.(type) {
		case *pgproto3.ErrorResponse:
			return 0, pgconn.ErrorResponseToPgError(message)
		case *pgproto3.CopyData:
			const header = 25 // 'w', two positions and a time
			if data := message.Data; data[0] == 'w' && (data[header] == 'I' || data[header] == 'U' || data[header] == 'D') {
				n--
			}
		}
	}
	return time.Since(began), nil
}

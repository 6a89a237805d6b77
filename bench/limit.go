package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

const (
	limitSlot  = "server_limit"
	readBuffer = 4 << 20
)

// prepareLimit notes the end of the log. The function that it returns times the server sending the next n changes to
// a reader that throws them away.
func prepareLimit(from source, n, tries int) (func() (time.Duration, error), error) {
	if from.Kind == testserver.Postgres {
		return func() (time.Duration, error) { return bestOf(tries, from, n) }, from.createSlot(limitSlot)
	}
	show := "show binary log status"
	if from.Kind == testserver.MariaDB {
		show = "show master status"
	}
	status, err := from.Query("", show)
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
	// The first is for MySQL and the others for MariaDB, which would rewrite its events for an older replica.
	if _, err := conn.Execute("set @source_binlog_checksum = 'CRC32', @master_binlog_checksum = 'CRC32', @mariadb_slave_capability = 4"); err != nil {
		return 0, err
	}
	const replicaID = 99
	request := []byte{0, 0, 0, 0, mysql.COM_BINLOG_DUMP} // The client fills in the packet's header.
	request = binary.LittleEndian.AppendUint32(request, offset)
	request = binary.LittleEndian.AppendUint16(request, 1) // Stop at the end of the log.
	request = binary.LittleEndian.AppendUint32(request, replicaID)
	return discardAnswer(conn, append(request, file...), func(first byte) bool { return first == mysql.EOF_HEADER })
}

// discardAnswer times a command, until a packet whose first byte says that it is the last.
func discardAnswer(conn *client.Conn, request []byte, isLast func(first byte) bool) (time.Duration, error) {
	conn.ResetSequence()
	began := time.Now()
	if err := conn.WritePacket(request); err != nil {
		return 0, err
	}
	for stream := bufio.NewReaderSize(conn.Conn.Conn, readBuffer); ; {
		header, err := stream.Peek(5)
		if err != nil {
			return 0, err
		}
		size := 4 + int(binary.LittleEndian.Uint32(header)&0xffffff)
		switch {
		case isLast(header[4]):
			return time.Since(began), nil
		case header[4] == mysql.ERR_HEADER:
			packet, _ := stream.Peek(size)
			return 0, fmt.Errorf("the server answers %q", packet)
		}
		if _, err := stream.Discard(size); err != nil {
			return 0, err
		}
	}
}

// bestOf reads the slot several times, and returns the shortest.
func bestOf(tries int, from source, n int) (time.Duration, error) {
	var times []time.Duration
	for attempt := range tries {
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

// discardSlot paces its reading as Tailrace does, without which the server is much slower.
func discardSlot(from source, slot string, n int) (time.Duration, error) {
	ctx := context.Background()
	config, err := pgconn.ParseConfig(from.URL(databaseName) + "?sslmode=disable&replication=database&wal_sender_timeout=0")
	if err != nil {
		return 0, err
	}
	var socket *wire.Conn
	config.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		socket, err = wire.Dial(ctx, network, address, 10*time.Minute)
		return socket, err
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	socket.Pace()
	defer socket.Stream(ctx, func() error { return nil })()
	began := time.Now()
	conn.Frontend().Send(&pgproto3.Query{
		String: "START_REPLICATION SLOT " + slot + " LOGICAL 0/0 (proto_version '1', publication_names 'dbz_publication')",
	})
	if err := conn.Frontend().Flush(); err != nil {
		return 0, err
	}
	for n > 0 {
		message, err := conn.Frontend().Receive()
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

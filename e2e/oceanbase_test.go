package e2e

import (
	"bytes"
	encoding "encoding/binary"
	"hash/crc32"
	"io"
	"net"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// asBinlogService puts the known habits of OceanBase's Binlog Service on a MySQL 5.7, whose events it shares: its version,
// a bare OK for SQL that it does not know, and the commit's time in a GTID event's logical clock.
func asBinlogService(t *testing.T, server *testserver.Database) (address string) {
	listener := own(net.Listen("tcp", "127.0.0.1:0"))(t)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", server.Addr())
			if err != nil {
				return
			}
			go func() {
				_, _ = io.Copy(upstream, client)
				_ = upstream.Close()
			}()
			go rewriteAnswers(client, upstream)
		}
	}()
	return listener.Addr().String()
}

func rewriteAnswers(client, upstream net.Conn) {
	defer client.Close()
	const gtidEvent, gtidSize, clockAt = 33, 1 + 65, 1 + 19 + 26
	for header := make([]byte, 4); ; {
		if _, err := io.ReadFull(upstream, header); err != nil {
			return
		}
		packet := make([]byte, encoding.LittleEndian.Uint32(header)&0xffffff)
		if _, err := io.ReadFull(upstream, packet); err != nil {
			return
		}
		switch {
		case bytes.HasPrefix(packet, []byte("\x07version")):
			packet = bytes.Replace(packet, []byte("-log"), []byte("-obs"), 1)
		case bytes.HasPrefix(packet, []byte("\xff\x28\x04")): // a syntax error
			packet, header[0], header[1] = []byte{0, 0, 0, 2, 0, 0, 0}, 7, 0
		case len(packet) == gtidSize && packet[0] == 0 && packet[5] == gtidEvent:
			encoding.LittleEndian.PutUint64(packet[clockAt:], uint64(encoding.LittleEndian.Uint32(packet[1:])))
			encoding.LittleEndian.PutUint64(packet[clockAt+8:], 123456)
			encoding.LittleEndian.PutUint32(packet[gtidSize-4:], crc32.ChecksumIEEE(packet[1:gtidSize-4]))
		}
		if _, err := client.Write(append(header, packet...)); err != nil {
			return
		}
	}
}

func TestAnImitationOfOceanBasesBinlogServiceIsRead(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, own(testserver.StartMySQLVersion("5.7", append(testserver.MySQLWithGTIDs(), "--log-bin=binlog", "--server-id=1", "--skip-ssl")...))(t))
	db.exec("create table t (id int unsigned primary key, kind enum('cat', 'dog'), name varchar(9) character set latin1)", "insert into t values (1, 'cat', 'é')")
	f := fileFeed(db)
	f.attempt().exits(2, "not supported")
	f.from = db.urlVia(asBinlogService(t, db.server))
	f.attempt("--start", "snapshot").exits(2, "cannot be copied", "--start now")
	f.catchUp()
	db.exec("flush binary logs", "alter table t drop kind", "insert into t values (4000000000, 'ü')")
	f.catchUp().expect(`c {"id":4000000000}`)
	if e := f.records()[0].envelope(t); string(e.After["name"]) != `"ü"` || !bytes.HasSuffix(e.Source["ts_us"], []byte("123456")) {
		t.Errorf("got %s", f.records()[0].Value)
	}
	f.do("status").exits(0)
	dir, _ := myCopyLogs(db, "")
	watch(t, "binlog:"+dir).exits(0).prints(`{"id":1,"kind":"cat","name":"é"} {"id":4000000000,"name":"ü"}`)
	db.exec("set global binlog_row_image = minimal")
	f.attempt().exits(2, "sends NULL", "binlog_row_image")
}

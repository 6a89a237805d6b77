package postgres

import (
	"encoding/binary"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tailrace-cdc/tailrace/internal/beat"
)

// statusSender tells the server what is confirmed, and asks it to answer, from a goroutine of its own: the server
// must hear from us even while a slow sink keeps us from reading.
type statusSender struct {
	log        *log
	stop, done chan struct{}
}

func (l *log) startStatusSender() *statusSender {
	s := &statusSender{l, make(chan struct{}), make(chan struct{})}
	go func() {
		defer close(s.done)
		for s.send() == nil { // the reader reports a broken connection
			select {
			case <-s.stop:
				return
			case <-beat.Next(min(time.Second, l.config.Timeout/4)):
			}
		}
	}()
	return s
}

func (s *statusSender) send() error {
	confirmed, update := s.log.confirmed.Load(), []byte{'r'}
	for _, field := range [...]uint64{confirmed, confirmed, confirmed, uint64(time.Now().UnixMicro() - epoch)} {
		update = binary.BigEndian.AppendUint64(update, field)
	}
	const replyRequested = 1
	return s.write(&pgproto3.CopyData{Data: append(update, replyRequested)})
}

func (s *statusSender) write(message pgproto3.FrontendMessage) error {
	conn := s.log.replication.Conn()
	encoded, err := message.Encode(nil)
	if err == nil {
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
		_, err = conn.Write(encoded)
	}
	return err
}

// finish sends the last confirmation, and gives the server a moment to act on it and let go of the slot.
// If that fails the slot only keeps more log than it must, until the next run.
func (s *statusSender) finish() {
	close(s.stop)
	<-s.done
	if s.send() == nil && s.write(&pgproto3.Terminate{}) == nil {
		s.log.socket.AwaitClose(500 * time.Millisecond)
	}
}

package mysql

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// exchange takes over a connection, to send several commands in one round trip and to read rows in place.
//
// It has no deadline, since a read may wait for DDL or pass over many rows. TCP's keepalive notices a lost server.
type exchange struct {
	*conn
	packets packetReader
	unsent  []byte
	// ignored counts the answers that nobody waits for, which come before the next.
	ignored int
	// sizes has, for each column of the last result, its bytes in a binary row, or 0 if each value has its length.
	sizes []int
}

var errGarbled = errors.New("the server's answer is garbled")

func newExchange(c *conn) *exchange {
	_ = c.socket.SetDeadline(time.Time{})
	return &exchange{conn: c, packets: packetReader{from: bufio.NewReaderSize(c.client.Conn.Conn, 256<<10), rows: true}}
}

func (x *exchange) queue(command byte, argument []byte) {
	message := append([]byte{command}, argument...)
	for sequence, size := 0, gomysql.MaxPayloadLen; size == gomysql.MaxPayloadLen; sequence++ {
		size = min(len(message), gomysql.MaxPayloadLen)
		x.unsent = append(binary.LittleEndian.AppendUint32(x.unsent, uint32(sequence<<24|size)), message[:size]...)
		message = message[size:]
	}
}

func (x *exchange) send() error {
	_, err := x.client.Write(x.unsent)
	x.unsent = x.unsent[:0]
	return err
}

// tell sends a statement that has no rows, and does not wait.
func (x *exchange) tell(sql string) error {
	x.queue(gomysql.COM_QUERY, []byte(sql))
	x.ignored++
	return x.send()
}

// next returns a message, or io.EOF at the end of a list of them.
func (x *exchange) next() ([]byte, error) {
	switch message, _, err := x.packets.next(); {
	case errors.Is(err, io.EOF):
		return nil, io.ErrUnexpectedEOF
	case err != nil:
		return nil, err
	case len(message) == 0:
		return nil, errGarbled
	case message[0] == gomysql.ERR_HEADER && len(message) >= 9:
		return nil, x.client.HandleErrorPacket(append([]byte(nil), message...))
	case message[0] == gomysql.EOF_HEADER && len(message) < 9:
		return nil, io.EOF
	case x.ignored > 0:
		x.ignored--
		return x.next()
	default:
		return message, nil
	}
}

// each passes on a list's messages.
func (x *exchange) each(use func([]byte) error) error {
	for {
		message, err := x.next()
		if err == io.EOF { //nolint:errorlint // next gives it bare
			return nil
		}
		if err == nil {
			err = use(message)
		}
		if err != nil {
			return err
		}
	}
}

var binarySizes = map[byte]int{
	gomysql.MYSQL_TYPE_TINY: 1, gomysql.MYSQL_TYPE_SHORT: 2, gomysql.MYSQL_TYPE_YEAR: 2, gomysql.MYSQL_TYPE_INT24: 4, gomysql.MYSQL_TYPE_LONG: 4,
	gomysql.MYSQL_TYPE_LONGLONG: 8, gomysql.MYSQL_TYPE_FLOAT: 4, gomysql.MYSQL_TYPE_DOUBLE: 8,
}

func (x *exchange) readFields() error {
	x.sizes = x.sizes[:0]
	return x.each(func(message []byte) error {
		r := wire.Reader{Rest: message}
		for range 6 { // names
			packedBytes(&r)
		}
		r.Take(7)
		if x.sizes = append(x.sizes, binarySizes[r.Byte()]); r.Failed {
			return errGarbled
		}
		return nil
	})
}

// readHeader reads what comes before an answer's rows, and reports whether it is of the kind that has any.
func (x *exchange) readHeader() (hasRows bool, err error) {
	message, err := x.next()
	if err != nil || message[0] == gomysql.OK_HEADER {
		return false, err
	}
	return true, x.readFields()
}

// ask runs statements in one round trip, and returns the rows of each as text, with NULL as "".
// After any error the connection is of no more use.
func (x *exchange) ask(statements ...string) (answers [][][]string, err error) {
	for _, sql := range statements {
		x.queue(gomysql.COM_QUERY, []byte(sql))
	}
	if err := x.send(); err != nil {
		return nil, err
	}
	answers = make([][][]string, len(statements))
	for i := range answers {
		hasRows, err := x.readHeader()
		if hasRows && err == nil {
			err = x.each(func(message []byte) error {
				cells, whole := textCells(message, len(x.sizes))
				row := make([]string, len(cells))
				for i, cell := range cells {
					row[i] = string(cell)
				}
				if answers[i] = append(answers[i], row); !whole {
					return errGarbled
				}
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return answers, nil
}

var errPlaceholder = errors.New("it has a ? outside quotes")

// execute begins a query whose rows are to be read with each and splitRow. The server writes numbers and times in
// binary, which costs it less, and runs no second statement, whatever the text holds.
func (x *exchange) execute(sql string) error {
	x.queue(gomysql.COM_STMT_PREPARE, []byte(sql))
	if err := x.send(); err != nil {
		return err
	}
	message, err := x.next()
	if err != nil {
		return err
	}
	r := wire.Reader{Rest: message[1:]}
	id := binary.LittleEndian.AppendUint32(nil, uint32(r.Little(4)))
	if _, parameters := r.Little(2), r.Little(2); parameters > 0 {
		return errPlaceholder
	}
	x.queue(gomysql.COM_STMT_EXECUTE, append(id, 0, 1, 0, 0, 0)) // no cursor, once
	x.queue(gomysql.COM_STMT_CLOSE, id)
	if err = x.readFields(); err == nil {
		err = x.send()
	}
	if err == nil {
		_, err = x.readHeader()
	}
	return err
}

// splitRow points each cell at its part of a binary row, or sets it to nil for NULL.
func (x *exchange) splitRow(message []byte, cells [][]byte) error {
	const unusedBits = 2
	r := wire.Reader{Rest: message[1:]}
	nulls := r.Take((unusedBits + len(cells) + 7) / 8)
	if r.Failed || len(cells) != len(x.sizes) {
		return errGarbled
	}
	for i, size := range x.sizes {
		switch {
		case hasBit(nulls, unusedBits+i):
			cells[i] = nil
		case size > 0:
			cells[i] = r.Take(size)
		default:
			cells[i] = packedBytes(&r)
		}
	}
	if r.Failed {
		return errGarbled
	}
	return nil
}

package mysql

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/wire"
)

func (d *decoder) query(e *event) error {
	r := e.body()
	thread, _, databaseSize, _ := r.Little(4), r.Little(4), r.Byte(), r.Little(2)
	status := wire.Reader{Rest: r.Take(int(r.Little(2)))}
	database := r.Take(int(databaseSize))
	if r.Byte(); r.Failed || !d.txn.announced {
		return errMalformed
	}
	if string(r.Rest) == "BEGIN" {
		d.txn.opened, d.txn.Thread = true, uint32(thread)
		return nil
	}
	marks, err := d.mark(e, r.Rest)
	if !marks {
		err = d.follow(e, r.Rest, string(database), readSession(status))
	}
	if err != nil || d.txn.opened {
		return err
	}
	return d.finish(e)
}

// mark takes a statement if it ends or marks a transaction. The server writes these itself, in fixed forms.
func (d *decoder) mark(e *event, sql []byte) (marks bool, err error) {
	var argument string
	begins := func(words string) bool {
		rest, found := bytes.CutPrefix(sql, []byte(words))
		if found {
			argument = string(rest)
		}
		return found
	}
	switch t := &d.txn; {
	case string(sql) == "COMMIT":
		t.opened = false
	case string(sql) == "ROLLBACK":
		d.held.clear()
		if t.opened = false; t.begun {
			err = fmt.Errorf("transaction %s is logged with its rows and then rolled back, which is not supported yet: "+
				"its rows may have been delivered: have every client keep binlog_format=ROW, then %s", t.id, startAgain)
		}
	case begins("SAVEPOINT "):
		d.held.savepoint(savepointName(argument))
	case begins("ROLLBACK TO "):
		err = d.held.rollBack(savepointName(argument))
	case begins("XA START "):
		t.opened, t.isXA = true, true
	case begins("XA END "):
		t.xid = argument
	case begins("XA COMMIT "):
		err = d.settleXA(e, argument, true)
	case begins("XA ROLLBACK "):
		err = d.settleXA(e, argument, false)
	default:
		return false, nil
	}
	return true, err
}

// savepointName takes off the quotes, which depend on the client's settings.
func savepointName(text string) string {
	if len(text) < 2 || text[0] != '`' && text[0] != '"' {
		return text
	}
	quote := text[:1]
	return strings.ReplaceAll(text[1:len(text)-1], quote+quote, quote)
}

package mysql

import (
	"fmt"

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
	if d.txn.Thread = uint32(thread); string(r.Rest) == "BEGIN" {
		d.txn.opened = true
		return nil
	}
	client := readSession(status)
	sql := client.text(r.Rest)
	var err error
	switch s := classify(sql, string(database), client.mode); s.kind {
	case beginXA:
		d.txn.opened, d.txn.xid = true, s.name
	case commitXA, rollbackXA:
		err = d.settleXA(e, s)
	case commit:
		d.txn.opened = false
	case rollback:
		d.held.clear()
		if d.txn.opened = false; d.txn.begun {
			err = fmt.Errorf("transaction %s is logged with its rows and then rolled back, which is not supported yet: "+
				"its rows may have been delivered: have every client keep binlog_format=ROW, then %s", d.txn.id, startAgain)
		}
	case savepoint:
		d.held.savepoint(s.name)
	case rollbackToSavepoint:
		err = d.held.rollBack(s.name)
	default:
		err = d.follow(e, r.Rest, string(database), client)
	}
	if err != nil || d.txn.opened {
		return err
	}
	return d.finish(e)
}

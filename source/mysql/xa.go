package mysql

import (
	"fmt"
	"strings"
)

// An XA transaction's rows are logged when it is prepared, and its outcome at any later time. One that changes a
// captured table stops the feed at its rows. The others are noted in the position, so that the commit of one whose
// rows the feed has not seen is not taken for harmless.

func (d *decoder) prepareXA(e *event) error {
	// Its held rows may stop the feed, and then it must not be noted.
	if err := d.held.release(d.rowData); err != nil {
		return err
	}
	r := e.body()
	if onePhase := r.Byte() != 0; !onePhase {
		d.at.prepared += d.txn.xid + ";"
	}
	return d.finish(e)
}

func (d *decoder) settleXA(e *event, xid string, commits bool) error {
	before, after, seen := strings.Cut(";"+d.at.prepared, ";"+xid+";")
	if seen {
		d.at.prepared = (before + ";" + after)[1:]
	} else if commits && !d.onlyDDL {
		return fmt.Errorf("XA transaction %s commits at %s:%d, but was prepared before the feed began to read its tables, "+
			"so its changes are not known, and XA is not supported yet: %s", xid, d.file, e.offset, startAgain)
	}
	return nil
}

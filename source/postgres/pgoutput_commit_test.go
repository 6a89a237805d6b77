package postgres

import (
	"errors"
	"io"
	"testing"
)

// cutCatalog loses its connection at the end of a transaction.
type cutCatalog struct{ noCatalog }

func (cutCatalog) advance(lsn) error { return io.ErrUnexpectedEOF }

func TestThePositionStaysBeforeATransactionThatTheReceiverHasNotSeenEnd(t *testing.T) {
	d, _ := openDecoder(t)
	d.planner = cutCatalog{}
	err := errors.Join(d.message(2, []byte(insertMessage)), d.message(3, []byte(commitMessage)))
	if !errors.Is(err, io.ErrUnexpectedEOF) || d.at != 100 {
		t.Errorf("the commit record at 100 gave the position %d and the error %v", d.at, err)
	}
}

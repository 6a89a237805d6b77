package transform

import (
	"log/slog"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

// SQL for a table that has lost its Inherited would also change the rows of its heirs.
func TestColumnOptionsLeaveTheRestOfATableAsItIs(t *testing.T) {
	parent := *notes
	parent.OID, parent.Inherited, parent.KeyDeferrable = 7, true, true
	config := Config{Columns: change.Filter{Exclude: patterns(t, "s.notes.b")}}
	p, err := New(config, mysqlLog{}, slog.New(slog.DiscardHandler)).Plan(&parent)
	if err != nil {
		t.Fatal(err)
	}
	if got := p.table; len(got.Columns) != len(parent.Columns)-1 || got.OID != 7 || !got.Inherited || !got.KeyDeferrable {
		t.Errorf("got %+v", got)
	}
}

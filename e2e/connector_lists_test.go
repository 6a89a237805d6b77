package e2e

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestAnIncludeListThatMatchesNothingIsNamed(t *testing.T) {
	t.Parallel()
	for _, server := range []*testserver.Database{sharedPostgres(t), sharedMySQL(t)} {
		db := newDatabase(t, server)
		db.exec("create table t (id int primary key)")
		fileFeed(db, "--with", "table.include.list=t").attempt().exits(2, `tailrace: table.include.list "t" matches no table`, "regular expression")
	}
}

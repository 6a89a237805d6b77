package e2e

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestFlatRowsEqualDebeziums(t *testing.T) {
	for name, c := range map[string]struct {
		server  func(*testing.T) *testserver.Database
		options []string
	}{
		"tombstones": {sharedPostgres, []string{"delete.tombstone.handling.mode=delete-to-tombstone", "add.headers=op,lsn,xmin,snapshot"}},
		"rewritten": {sharedMySQLGTID, []string{
			"delete.tombstone.handling.mode=rewrite-with-tombstone", "add.fields=op,table,lsn,snapshot,source.ts_ms,db:Base,transaction.total_order,id",
			"add.headers=op:kind,source.table,pos", "add.headers.prefix=h_", "add.fields.prefix=x",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			options := []string{"tailrace:flatten", "debezium:transforms=flat", "debezium:transforms.flat.type=io.debezium.transforms.ExtractNewRecordState"}
			for _, option := range c.options {
				options = append(options, "tailrace:"+option, "debezium:transforms.flat."+option)
			}
			got, want := readBesideDebezium(t, c.server(t), "flat.sql", options...)
			expectSameMessages(t, got, want)
			for i := range min(len(got), len(want)) {
				if !maps.Equal(got[i].Headers, want[i].Headers) {
					t.Errorf("message %d has the headers %v, and Debezium's %v", i, got[i].Headers, want[i].Headers)
				}
			}
		})
	}
}

func TestFlatRowsKeepNullAndNameWhatWasNotLogged(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedPostgres(t))
	db.exec("create table t (id int primary key, kind text default 'cat', __op text)")
	flags := with("flatten", "lines=values", "include.schema.changes=false", "schemas.enable=false", "add.fields=op:how")
	plain, readable := fileFeed(db, append(flags, "--format", "debezium")...).catchUp(), fileFeed(db, flags...).catchUp()
	db.exec("insert into t values (1, null, 'x')", "delete from t", "truncate t")
	plain.attempt(with("delete.tombstone.handling.mode=tombstone")...).exits(2, "lines=records")
	plain.attempt(with("flatten=false")...).exits(2, "add --with flatten")
	plain.attempt(with("add.fields=tabel")...).exits(2, "did you mean table?")
	plain.attempt(with("add.fields=op")...).exits(1, "two fields named __op")
	const inserted = `{"id":1,"kind":null,"__op":"x","__deleted":"false","__how":"c"}` + "\n"
	for f, deleted := range map[*feed]string{
		plain:    `{"id":1,"kind":null,"__op":null,"__deleted":"true","__how":"d","__tailrace.padding":{"before":["kind","__op"],"after":[]}}`,
		readable: `{"id":1,"__deleted":"true","__how":"d"}`,
	} {
		f.attempt().exits(1, "truncate", "skipped.operations=t")
		written, err := os.ReadFile(f.catchUp(with("skipped.operations=t")...).file)
		if must(t, err); strings.TrimSpace(string(written)) != inserted+deleted {
			t.Errorf("got %s", written)
		}
	}
}

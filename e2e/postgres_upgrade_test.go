package e2e

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// pgDowngradeState writes a file feed's state as format version 1 had it, with this dictionary.
func pgDowngradeState(f *feed, dictionary string) {
	dir := filepath.Join(f.state, f.name)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(dictionary))
	must(f.t, err)
	must(f.t, w.Close())
	sum := sha256.Sum256(packed.Bytes())
	part := fmt.Sprintf("dictionary-%x", sum[:12])
	must(f.t, os.WriteFile(filepath.Join(dir, part), packed.Bytes(), 0o600))

	saved, err := os.ReadFile(filepath.Join(dir, "checkpoint"))
	must(f.t, err)
	checkpoint, note, _ := strings.Cut(string(saved), "\n")
	find := func(pattern string) string { return regexp.MustCompile(pattern).FindStringSubmatch(checkpoint)[1] }
	body := fmt.Sprintf(`{"source":"%s","position":"%s","txn":"%[2]s","rows":{"public.t":%s},"dictionary":["%s"]}`,
		find(`"source":"([^"]+)"`), find(`"txn":"([^"]+)"`), find(`"rows":\{[^}]*"public.t":(\d+)`), part)
	checkpoint = fmt.Sprintf(`{"version":1,"crc32":%d,"checkpoint":%s}`, crc32.ChecksumIEEE([]byte(body)), body)
	must(f.t, os.WriteFile(filepath.Join(dir, "checkpoint"), []byte(checkpoint+"\n"+note), 0o600))
}

func TestPostgresResumesInsideATransactionFromStateOfVersion1(t *testing.T) {
	db := pgDatabase(t, pgTable, "create table dropped (id int primary key)", "alter table dropped replica identity full", "create table idle (id int primary key)")
	oid := func(table string) string { return db.value("select '" + table + "'::regclass::oid") }
	dictionary := fmt.Sprintf(`{"version":1,"tables":{"%s":{"key":["id"]},"%s":{"key":["id"]},"%s":{"key":["id"]}}}`, oid("t"), oid("dropped"), oid("idle"))
	f := fileFeed(db, "--with", "message.prefix.exclude.list=.*", "--with", "include.schema.changes=false")
	pgKillInside(f, pgEmit(false, "before")+pgEmit(true, "inside")+"insert into t values (1); alter table t add a int;"+db.insertRange("t", 2, 10_000))
	delivered := len(f.records())
	pgDowngradeState(f, dictionary)
	db.exec("insert into dropped values (10001)", "drop table dropped")

	f.flags = []string{"--with", "lines=records", pgSchemaChanges}
	f.catchUp()
	db.exec("alter table idle add a int", "insert into idle values (10002)")
	f.catchUp().expect(slices.Insert(inserted(0, 10_002), delivered, pgEmitted("inside")...)...)
	changes := slices.DeleteFunc(pgTimeline(f), func(line string) bool { return !strings.Contains(line, "[") })
	if want := []string{"ALTER t [id] [id a]", "ALTER idle [id] [id a]"}; !slices.Equal(changes, want) {
		t.Errorf("the schema changes are %q", changes)
	}
}

func TestPostgresForgetsDroppedTablesOnceItIsPastThem(t *testing.T) {
	db := pgDatabase(t, pgTable, "create table dropped (id int primary key)", "alter table dropped replica identity full")
	oid, f := db.value("select 'dropped'::regclass::oid"), fileFeed(db).catchUp()
	db.exec("insert into dropped values (1)", "drop table dropped")
	f.catchUp().expect(inserted(1, 1)...)
	// A removed entry is stored as its key and a length of zero.
	eventually(t, "the entry to be removed", func() bool {
		db.exec("truncate t")
		f.catchUp()
		parts, err := filepath.Glob(filepath.Join(f.state, f.name, "dictionary-*"))
		must(t, err)
		var stored []byte
		for _, part := range parts {
			packed, err := os.ReadFile(part)
			must(t, err)
			r, err := gzip.NewReader(bytes.NewReader(packed))
			must(t, err)
			entries, err := io.ReadAll(r)
			must(t, err)
			stored = append(stored, entries...)
		}
		return !bytes.Contains(stored, []byte(`"dropped","columns"`)) || bytes.Contains(stored, []byte(oid+"\x00\x00\x00\x00"))
	})
}

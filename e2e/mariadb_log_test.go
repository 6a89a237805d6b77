package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestMariaDBKeepsAPositionForEachDomainWhateverItsNumbers(t *testing.T) {
	db := mariaOwn(t)
	db.exec("set gtid_domain_id = 3", "create table earlier (id int)")
	f := fileFeed(db).catchUp()
	db.exec("set gtid_domain_id = 5, gtid_seq_no = 18446744073709551000", myInsert(1), "set server_id = 9, gtid_seq_no = 4", myInsert(2))
	f.catchUp()
	myPurge(db)
	db.exec(myInsert(3))
	f.catchUp().expect(inserted(1, 3)...)
	for i, id := range []string{"5-1-18446744073709551000", "5-9-4", "0-1-3"} {
		if source := f.records()[i].envelope(t).Source; string(source["gtid"]) != `"`+id+`"` || string(source["connector"]) != `"mariadb"` {
			t.Errorf("the source is %s, want GTID %s", source, id)
		}
	}
}

func TestMariaDBEncryptedLogIsRead(t *testing.T) {
	keys := filepath.Join(t.TempDir(), "keys")
	must(t, os.WriteFile(keys, []byte("1;"+strings.Repeat("5a", 32)+"\n"), 0o644))
	db := mariaOwn(t, "--plugin-load-add=file_key_management", "--file-key-management-filename="+keys, "--encrypt-binlog")
	f := fileFeed(db).catchUp()
	for id := 1; id <= 2; id++ {
		db.exec(myInsert(id), "flush binary logs")
		f.catchUp()
	}
	myExpectLogged(db, "Start_encryption")
	myPurge(db)
	db.exec(myInsert(3))
	f.catchUp().expect(inserted(1, 3)...)
}

func TestMariaDBAccountAndSettingsThatHideChangesAreExplained(t *testing.T) {
	db := mariaOwn(t, "--binlog-ignore-db=unlogged")
	for _, held := range []string{"select, replication client", "select, replication slave"} {
		user, url := myUser(db, myPassword, held)
		myTry(db, url, 2, "denied", "GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO `"+user+"`")
		db.exec("grant " + myPrivileges + " on *.* to " + user)
		myTry(db, url, 0)
		db.exec("alter user " + user + " account lock")
		myTry(db, url, 2, "ACCOUNT UNLOCK")
	}
	db.exec("create database unlogged", "create table unlogged.t (id int)")
	myTry(db, db.server.URL("unlogged"), 2, "binlog-ignore-db")
	db.exec("set global binlog_format = mixed")
	myTry(db, db.url(), 2, "SET GLOBAL binlog_format")
}

func TestMariaDBWriteLoggedAsAStatementStopsTheFeed(t *testing.T) {
	db := newDatabase(t, sharedMariaDB(t))
	db.exec(myTable)
	f := fileFeed(db).catchUp()
	db.exec(myInsert(1), "set binlog_format = mixed", myInsert(2))
	f.attempt().exits(1, db.name+".t", "binlog_format=ROW")
	f.expect(inserted(1, 1)...)
}

// From 11.4 MariaDB leaves the position out of the events that it copies from a transaction's cache.
func TestMariaDBEventsWithoutAPositionAreRead(t *testing.T) {
	db := mariaOwn(t, "--binlog-annotate-row-events=OFF", "--binlog-checksum=NONE")
	before, after := fileFeed(db).catchUp(), fileFeed(db).catchUp()
	myPrepare(db, "'x'", myInsert(3))
	db.exec("begin", myInsert(1), myInsert(2), "commit")
	before.catchUp()
	events := db.query("show binlog events in '" + myLogFile(db) + "'")
	myRewriteLog(db, func(file []byte) {
		for _, e := range events {
			if offset, _ := strconv.Atoi(e[1]); e[2] == "Table_map" || e[2] == "Write_rows_v1" || strings.HasPrefix(e[5], "XA END") {
				clear(file[offset+13:][:4])
			}
		}
	})
	after.catchUp()
	db.exec("xa commit 'x'")
	before.catchUp()
	after.catchUp().expect(inserted(1, 3)...)
	for i, r := range after.records() {
		if got, want := r.envelope(t).Source["pos"], before.records()[i].envelope(t).Source["pos"]; string(got) != string(want) {
			t.Errorf("row %d is at %s, want %s", i+1, got, want)
		}
	}
}

package e2e

import (
	"os"
	"path/filepath"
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

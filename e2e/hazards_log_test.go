package e2e

import "testing"

func TestMySQLXAPreparedBeforeACopyIsDeliveredOnlyAtItsCommit(t *testing.T) {
	onBothFamilies(t, func(_ *testing.T, db *database) {
		db.exec("create table t"+myPairs, "insert into t values (1, 0), (2, 0)")
		myPrepare(db, "'kept at a copy'", "update t set v = 1 where id = 1", "insert into t values (3, 1)")
		myPrepare(db, "'undone at a copy'", "delete from t where id = 2", "insert into t values (4, 1)")
		f := myCopyFeed(db).catchUp()
		myExpectImages(f, "> id=1 v=0", "> id=2 v=0")
		db.exec("xa rollback 'undone at a copy'", "xa commit 'kept at a copy'")
		myExpectOps(f.catchUp(), "t:c=1 t:r=2 t:u=1")
		myExpectRebuilt(f, "t", "id, v")
	})
}

func TestMariaDBTableThatBecomesVersionedIsRefusedBeforeItsHistoryRows(t *testing.T) {
	t.Parallel()
	db := myPassingDatabase(t, sharedMariaDB(t))
	db.exec(myTable)
	f := fileFeed(db).catchUp()
	db.exec(myInsert(1), "alter table t add system versioning", "delete from t")
	f.attempt().exits(2, db.name+".t", "SYSTEM VERSIONING")
	f.expect(inserted(1, 1)...)
}

func TestVerifyFindsAndMendsWritesThatWereNotLogged(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		r.db.exec("create table t"+myPairs, "insert into t values (1, 0), (2, 0)")
		r.matches("t")
		r.db.exec("set sql_log_bin = 0", "delete from t where id = 1", "update t set v = 1", "insert into t values (3, 0)")
		r.catchUp().verify(0, "--repair").expect(t, "t 1 1 1")
		r.matches("t")
	}, "mysql-postgres")
}

func TestMySQLColumnTakesItsCharacterSetFromItsCollationOrItsTable(t *testing.T) {
	t.Parallel()
	onBothFamilies(t, func(_ *testing.T, db *database) {
		f := fileFeed(db).catchUp()
		db.exec("create table t (a text collate cp1251_bin, b text) collate greek_bin", "alter table t default charset koi8r", "alter table t add c text",
			"insert into t values ('ж', 'λ', 'ж')", "drop table t")
		myExpectImages(f.catchUp(), `> a="ж" b="λ" c="ж"`)
	})
}

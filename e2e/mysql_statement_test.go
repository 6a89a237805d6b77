package e2e

import "testing"

func TestMySQLStatementStopsAFeedThatIsWidenedToItsTable(t *testing.T) {
	onBothFamilies(t, func(_ *testing.T, db *database) {
		for _, statements := range [][]string{
			{myInsert(1)},
			{myInsert(1), "drop table t"},
			{"create table if not exists u select 1 as id"},
		} {
			added := newDatabase(db.t, db.server)
			added.exec(myTable)
			f := fileFeed(db).catchUp()
			added.exec(append([]string{"set binlog_format = statement"}, statements...)...)
			mySelect(f, added.name+".*").attempt().exits(1, added.name+".", "binlog_format=ROW")
		}
	})
}

// The log would not tell a TRUNCATE or an ALTER of the one from that of the other.
func TestMySQLLoggedTemporaryTableThatHidesACapturedOneStopsTheFeed(t *testing.T) {
	onBothFamilies(t, func(_ *testing.T, db *database) {
		db.exec(myTable)
		f := fileFeed(db).catchUp()
		db.exec("create temporary table t (v int)", "truncate t")
		db.exec("set binlog_format = statement", "create temporary table scratch (v int)", "truncate scratch")
		db.exec(myInsert(1))
		db.exec("set binlog_format = statement", "create temporary table t (v int)", "truncate t")
		myTakeOffer(f, f.attempt().exits(1, "temporary table", db.name+".t", "binlog_format=ROW")).catchUp().expect(inserted(1, 1)...)
	})
}

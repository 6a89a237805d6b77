package e2e

import "testing"

func TestMySQLFeedThatIsBehindAChangeOfGTIDModeSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	db := myOwn(t)
	f := fileFeed(db).catchUp()
	db.exec(myInsert(1), "set global enforce_gtid_consistency = on", "set global gtid_mode = off_permissive",
		"set global gtid_mode = on_permissive", "set global gtid_mode = on", myInsert(2))
	f.attempt().exits(2, "set it to ON_PERMISSIVE")
	f.do("seek", "now").exits(2, "set it to ON_PERMISSIVE")
	db.exec("set global gtid_mode = on_permissive")
	f.catchUp()
	db.exec("set global gtid_mode = on", myInsert(3))
	f.catchUp().expect(inserted(1, 3)...)
}

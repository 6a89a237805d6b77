package e2e

import "testing"

func TestARenameInAPurgedLogIsNoticedThoughTheOldNameIsTakenAgain(t *testing.T) {
	t.Parallel()
	db := mariaOwn(t)
	db.exec("create table logins (id int primary key, s text)", "create table cards (id int primary key, pan text)",
		"create table notes (id int primary key, note text)", "create table kept (id int primary key, pin text)")
	feeds := map[string]*feed{}
	for _, table := range []string{"logins", "cards", "kept"} {
		feeds[table] = fileFeed(db, with(`column.mask.with.2.chars=.*\.`+table+`\.(s|pan|pin)`)...).catchUp()
	}
	altered := fileFeed(db, with(`column.mask.with.2.chars=.*\.kept\.was`)...)
	db.exec("alter table kept add was text")
	altered.catchUp()
	db.exec("rename table logins to older", "create table logins like older", "rename table cards to x, notes to cards, x to notes",
		"create table unrelated (id int primary key, n int)", "alter table kept rename column was to becomes")
	myPurge(db)
	for _, f := range []*feed{feeds["logins"], feeds["cards"], feeds["kept"], altered} {
		f.do("seek", "now").exits(0)
	}
	db.exec("insert into older values (1, 'x')")
	feeds["logins"].attempt().exits(1, ".logins was renamed to "+db.name+".older")
	feeds["cards"].attempt().exits(1, ".cards was renamed to "+db.name+".notes")
	altered.attempt().exits(1, "column was", "renamed to becomes")
	doubts := feeds["kept"].attempt().exits(1, ".kept (becomes)", ".unrelated (id, n)")
	feeds["kept"].catchUp("--with", doubtOffer.FindString(doubts.stderr.String())).expect(inserted(1, 1)...)
}

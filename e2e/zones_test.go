package e2e

import "testing"

// New York's clocks skip 02:30 on the first day, and show 01:30 twice on the second.
func TestTimesAroundADaylightSavingChangeAreNotShifted(t *testing.T) {
	forEachSource(t, func(_ *testing.T, db *database) {
		instant, local, zone := "timestamp null", "datetime", "set time_zone = "
		if db.isPostgres() {
			instant, local, zone = "timestamptz(0)", "timestamp(0)", "set time zone interval "
			db.exec("alter database " + db.name + " set timezone = 'America/New_York'")
		}
		db.exec("create table t (id int primary key, instant " + instant + ", wall " + local + ")")
		f := fileFeed(db)
		f.env = []string{"TZ=America/New_York"}
		f.catchUp()
		db.exec(zone+"'-04:00'", "insert into t values (1, '2024-11-03 01:30', '2024-03-10 02:30')",
			zone+"'-05:00'", "insert into t values (2, '2024-11-03 01:30', '2024-11-03 01:30')")
		myExpectImages(f.catchUp(), `> id=1 instant="2024-11-03T05:30:00Z" wall="2024-03-10T02:30:00"`,
			`> id=2 instant="2024-11-03T06:30:00Z" wall="2024-11-03T01:30:00"`)
	})
}

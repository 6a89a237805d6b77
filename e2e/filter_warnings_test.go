package e2e

import (
	"strings"
	"testing"
)

func TestRulesThatKeepNothingOutGiveWarnings(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedPostgres(t))
	db.exec("create table t (id int primary key, seen int)",
		"create table p (id int primary key, secret text) partition by range (id)", "create table p_all partition of p default")
	missing := fileFeed(db, with(`column-selectors={matcher = ["*.q"], columns = ["id"]}`,
		`event-filters=[{matcher = ["*.u"], ignore-event = ["delete"]}, {matcher = ["*.t"], ignore-update-only-columns = ["sene"]}]`)...).attempt().exits(0)
	for _, warning := range []string{"a column selector matches no table", "an event filter matches no table", "column=sene"} {
		missing.awaitLog(warning, 1)
	}

	fitting := fileFeed(db, with(`column-selectors={matcher = ["*.p"], columns = ["id"]}`,
		`event-filters={matcher = ["*.*"], ignore-update-only-columns = ["SEEN"]}`)...).attempt().exits(0)
	if log := fitting.stderr.String(); strings.Contains(log, "matcher=") {
		t.Errorf("rules that fit give a warning:\n%s", log)
	}
}

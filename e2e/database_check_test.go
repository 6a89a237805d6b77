package e2e

import (
	"strings"
	"testing"
)

func TestCheckGivesTheGrantThatATargetsSchemaLacks(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		r.db.exec("create table t (id int primary key)", "insert into t values (1)")
		user := uniqueName("writer")
		r.target.exec("create user "+user+" password 'hunter2'", "grant create on database "+r.target.name+" to "+user, "revoke create on schema public from public")
		r.to = strings.Replace(r.to, r.target.server.User+"@", user+":hunter2@", 1)
		check := func(flags ...string) string {
			return tailrace(t, nil, append(r.arguments("check"), flags...)...).exits(0).stdout.String()
		}
		grant := `GRANT USAGE, CREATE ON SCHEMA "public" TO "` + user + `"`
		if report := check(); !strings.Contains(report, grant) {
			t.Fatalf("the report lacks %s:\n%s", grant, report)
		}
		if report := check("--with", "schema.map=*:fresh"); strings.Contains(report, "GRANT") {
			t.Errorf("a feed that makes its own schema is warned:\n%s", report)
		}
		r.target.exec(grant)
		if report := check(); strings.Contains(report, "GRANT") {
			t.Errorf("the warning stays:\n%s", report)
		}
		r.matchesQuietly("t")
	}, "postgres-postgres", "mysql-postgres")
}

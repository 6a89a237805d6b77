package e2e

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestEachFaultOfAConnectorHasItsOwnLine(t *testing.T) {
	t.Parallel()
	db := &database{t, &testserver.Database{Kind: testserver.Postgres, User: "u"}, "db"}
	f := newFiledFeed(db, testserver.Properties{"database.port": "x", "database.sslmode": "required", "snapshot.mode": "custom"})
	lines := strings.Split(strings.TrimSpace(f.do("import").exits(2, "snapshot.mode").stderr.String()), "\n")
	if len(lines) != 3 || !strings.HasPrefix(lines[1], "tailrace: database.sslmode: ") || !strings.Contains(lines[1], "|require|") {
		t.Errorf("%q", lines)
	}
}

func TestARefusedConnectionNamesTheConnectorsProperty(t *testing.T) {
	t.Parallel()
	pg, my := newDatabase(t, sharedPostgres(t)), newDatabase(t, sharedMySQL(t))
	for _, c := range []struct {
		db              *database
		property, value string
	}{{pg, "database.dbname", "absent"}, {pg, "database.sslmode", "require"}, {my, "database.password", "wrong"}} {
		newFiledFeed(c.db, testserver.Properties{c.property: c.value}).do("run").exits(2, c.property)
	}
}

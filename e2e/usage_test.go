package e2e

import (
	"net"
	"os"
	"strings"
	"testing"
)

// closedAddress is a loopback port on which nothing listens.
func closedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().String()
}

func TestBadUsageNamesTheFixAndNoPassword(t *testing.T) {
	address := closedAddress(t)
	pg, my := "--from postgres://u:hunter2@"+address+"/db", "--from mysql://u:hunter2@"+address+"/db"
	for arguments, want := range map[string]string{
		"run":          "--from",
		"rum " + pg:    `did you mean "run"`,
		"run --form x": "--form",
		"run postgres://u:hunter2@" + address + "/db":           "unexpected argument",
		"run " + pg + " sasl.password=hunter2":                  "unexpected argument",
		"run --from u:hunter2@" + address:                       "write postgres://",
		"run --from oracle://u:hunter2@" + address:              "write postgres://",
		"run --from postgres://u:hunter2/x@" + address + "/db":  "percent-encode",
		"run --from postgres://u:12/hunter2@" + address + "/db": "percent-encode",
		"run --from mysql://u:12?hunter2@" + address + "/db":    "percent-encode",
		"run --from mysql://u:12#hunter2@" + address + "/db":    "percent-encode",
		"run --from mysql://u:hunter2%@" + address + "/db":      "percent-encode",
		"run " + pg + "?sslmode=maybe&password=hunter2":         "sslmode",
		"run " + my + "?sslmode=required":                       "did you mean ssl-mode?",
		"run " + pg + " --to file:x":                            "give --name",
		"run " + pg + " --name a --to kafka:u:hunter2@b":        "kafka://host:port",
		"run " + pg + " --name a --to kafka://u:1/hunter2@b/c":  "percent-encode",
		"run " + pg + " --name a --to ftp://u:hunter2@b":        "is not a sink",
		"run " + pg + " --name ../a":                            "letters, digits",
		"run " + pg + " --format avro":                          "is not available: use json",
		"run " + pg + " --tables orders":                        "*.orders",
		"run " + pg + " --until never":                          "caught-up",
		"run " + pg + " --start nov":                            "use snapshot, now, earliest",
		"run " + pg + " --with schema.enable=false":             "did you mean schemas.enable?",
		"run " + pg + " --with sasl.pasword=hunter2":            "did you mean sasl.password?",
		"run " + pg + " --with sasl.password:hunter2":           "did you mean sasl.password?",
		"run " + pg + " --with sasl.password=hunter2":           "applies only to kafka",
		"run " + pg + " --with lines=rows":                      "lines=values|records",
		"run " + pg + " --with schemas.enable":                  "use --format debezium",
		"run " + pg + " --with delivery=exactly-once":           "at-least-once",
		"run " + my + " --with publication.name=p":              "applies only to postgres",
		"run " + pg + " --with sasl.password hunter2":           "unexpected argument",
		"run " + pg + " --with bootstrap.servers=a":             "did you mean --to?",
		"run " + pg + " --with slot.failover=true":              "with FAILOVER by itself",
		"run " + pg + " --with topic={tabel}":                   "{schema} and {table}",
		"run " + pg + " --with partition=columns":               "listed in a dispatcher",
		"run " + pg + " --with dispatchers=a.*":                 "write it as [{matcher",
		"drop " + pg:                                            "--name",
		"demo --for -1s":                                        "such as 10s",
		"demo --format xml":                                     "is not available: use json",
	} {
		p := tailrace(t, nil, strings.Fields(arguments)...).exits(2, want)
		if strings.Contains(p.stderr.String(), "hunter2") || p.stdout.String() != "" {
			t.Errorf("tailrace %s printed %q and %q", arguments, &p.stdout, &p.stderr)
		}
	}
	for _, from := range []string{pg, my} {
		p := tailrace(t, nil, strings.Fields("run --start now "+from)...).exits(1, "is up and reachable", address)
		if strings.Contains(p.stderr.String(), "hunter2") {
			t.Errorf("the password shows: %s", &p.stderr)
		}
	}
}

func TestLaterRunsIgnoreStart(t *testing.T) {
	forEachSource(t, func(_ *testing.T, db *database) {
		db.exec("create table t (id int primary key)", "insert into t values (0)")
		f := fileFeed(db)
		f.catchUp()
		db.exec("insert into t values (1)")
		f.catchUp("--start", "snapshot").expect(inserted(1, 1)...)
	})
}

func TestTheManualListsEveryOption(t *testing.T) {
	manual, _ := os.ReadFile("../docs/reference.md")
	_, options, _ := strings.Cut(tailrace(t, nil, "run", "--help").exits(0).stdout.String(), "Options for --with:")
	options, _, _ = strings.Cut(options, "Flags:")
	if strings.Count(options, "=") < 10 {
		t.Fatalf("the help lists too few options: %s", options)
	}
	for line := range strings.Lines(options) {
		key, _, found := strings.Cut(strings.TrimSpace(line), "=")
		isMeaning := strings.HasPrefix(line, "        ")
		if found && !isMeaning && !strings.Contains(string(manual), "`"+key+"`") {
			t.Errorf("the manual lacks %s", key)
		}
	}
}

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// myPassingDatabase is dropped when the test ends. Debezium reads every table of a shared server, and cannot parse them all.
func myPassingDatabase(t *testing.T, server *testserver.Database) *database {
	db := newDatabase(t, server)
	t.Cleanup(func() { must(t, server.Exec("", "drop database "+db.name)) })
	return db
}

func TestMySQLTypesAreWrittenAsDebeziumWritesThem(t *testing.T) {
	moment := regexp.MustCompile(`"(ts_.s|pos)":\d+`)
	edge := regexp.MustCompile(`("snapshot":"(?:first|last))_in_data_collection"`) // The engines take tables in different orders.
	for _, server := range []*testserver.Database{sharedMySQLGTID(t), sharedMariaDB(t)} {
		t.Run(string(server.Kind), func(t *testing.T) {
			got, want := readBesideDebezium(t, server, "types."+string(server.Kind)+".sql", "--start=snapshot", "debezium:snapshot.mode=initial")
			for _, records := range [][]record{got, want} {
				for i, r := range records {
					if !r.isTombstone() && r.envelope(t).Op == "r" {
						records[i].Value = edge.ReplaceAll(moment.ReplaceAll(r.Value, []byte(`"$1":0`)), []byte(`$1"`))
					}
				}
			}
			expectSameMessages(t, got, want)
		})
	}
}

func TestMySQLRandomPartialJSONUpdatesGiveWhatWholeOnesDo(t *testing.T) {
	r := myRandom{rand.New(rand.NewPCG(3, 3))}
	leg := func() string {
		return r.oneOf(".a", ".b", ".ab", ".é", `."a b"`, `."\\"\\n\\u0001"`, `.""`, "[0]", "[1]", "[7]", "[last]", "[last-1]", "[last-9]")
	}
	value := func() string {
		return r.oneOf("1", "70000", "1.50", "1e30", "null", "'text'", "time'1:2:3'", "x'cafe'", "json_array(1, json_object('a', 2), 3)", "json_object('a', json_array(), 'b', 1)")
	}
	// The server logs the steps only where they are shorter than the document.
	document := `{"long": "` + strings.Repeat("x", 2000) + `", "a": [1, {"a": [2, 3], "b": {}}, [4, 5]], "b": {"a": {"b": 6}, "ab": [7]}}`
	db := myDatabase(t, "create table t (id int primary key, j json, k json)", "insert into t values (1, null, '[]'), (2, null, '[]')")
	f := fileFeed(db).catchUp()
	var statements []string
	for i := range 600 {
		expression := "j"
		for range 1 + r.IntN(4) {
			path := "'$" + r.oneOf(".a", ".b", ".c", ".a"+leg(), ".b"+leg(), ".a"+leg()+leg(), ".b"+leg()+leg()) + "'"
			if function := r.oneOf("json_set", "json_set", "json_replace", "json_remove"); function == "json_remove" {
				expression = fmt.Sprintf("json_remove(%s, %s)", expression, path)
			} else {
				expression = fmt.Sprintf("%s(%s, %s, %s)", function, expression, path, value())
			}
		}
		if i%5 == 0 {
			expression = "'" + document + "'"
		}
		for id, options := range []string{"", "partial_json"} {
			statements = append(statements, fmt.Sprintf("set binlog_row_value_options = '%s'; update t set j = %s, k = json_set(k, '$[0]', %d) where id = %d", options, expression, i, id+1))
		}
	}
	db.exec(statements...)
	records := f.catchUp().records()
	for i := 0; i < len(statements); i += 2 {
		whole, partial := records[i].envelope(t).After, records[i+1].envelope(t).After
		if got, want := string(partial["j"])+string(partial["k"]), string(whole["j"])+string(whole["k"]); got != want {
			short := strings.NewReplacer(strings.Repeat("x", 2000), "")
			t.Fatalf("%s\non   %s\ngives %s\nnot   %s", statements[i+1], short.Replace(string(records[i].envelope(t).Before["j"])), short.Replace(got), short.Replace(want))
		}
	}
}

func TestMySQLVirtualColumnIsTrueOrNotLogged(t *testing.T) {
	for _, server := range []*testserver.Database{sharedMySQL(t), sharedMariaDB(t), sharedMySQL80(t), sharedMySQL9(t)} {
		for _, key := range []string{"primary key", ""} {
			myCheckVirtualColumns(myPassingDatabase(t, server), key, nil)
		}
	}
}

func TestMySQLVirtualColumnIsTrueOrNotLoggedInAReplicasLog(t *testing.T) {
	for _, primary := range []*testserver.Database{own(testserver.StartMySQL(testserver.MySQLWithGTIDs()...))(t), own(testserver.StartMariaDB())(t)} {
		replica := own(primary.StartReplica())(t)
		for _, key := range []string{"primary key", ""} {
			myCheckVirtualColumns(newDatabase(t, primary), key, replica)
		}
	}
}

// myCheckVirtualColumns changes rows in every way and under every image. In each image that the feed gives, a virtual
// column must be absent or agree with the row's history.
func myCheckVirtualColumns(db *database, key string, replica *testserver.Database) {
	read := func() *database {
		if replica == nil {
			return db
		}
		must(db.t, replica.CatchUp())
		return &database{db.t, replica, db.name}
	}
	db.exec("create table t (id int " + key + ", a int, b text, n int, v int as (a + 1) virtual, indexed int as (a + 2) virtual, w text as (concat(b, '!')) virtual, key (indexed))")
	f := fileFeed(read()).catchUp()
	// Each step gives the values of a, and of b's digits, in the old image and the new.
	steps := []struct {
		sql           string
		before, after int
	}{
		{"insert into t (id, a, b) values (1, 10, 10)", 0, 10},
		{"update t set n = 1", 10, 10},
		{"update t set a = 20, b = 20 where indexed = 12", 10, 20},
		{"update t, (select 1 as id) other set a = 30, b = 30 where t.id = other.id", 20, 30},
		{"delete t from t, (select 1 as id) other where t.id = other.id", 30, 0},
		{"insert into t (id, a, b) select 2, 40, 40", 0, 40},
		{"delete from t where indexed = 42", 40, 0},
	}
	for _, image := range []string{"full", "noblob", "minimal"} {
		if read(); replica != nil {
			// A replica that logs more than its primary did makes virtual values up, and its log does not show it.
			must(db.t, replica.Exec("", "stop replica", "set global binlog_row_image = "+image, "start replica"))
		}
		for _, step := range steps {
			db.exec("set binlog_row_image = "+image, step.sql)
		}
	}
	read()
	i := 0
	for _, r := range f.catchUp().records() {
		if r.isTombstone() {
			continue
		}
		step, e := steps[i%len(steps)], r.envelope(db.t)
		for side, image := range []map[string]json.RawMessage{e.Before, e.After} {
			a := []int{step.before, step.after}[side]
			for name, want := range map[string]string{"v": fmt.Sprint(a + 1), "indexed": fmt.Sprint(a + 2), "w": fmt.Sprintf(`"%d!"`, a)} {
				if got, has := image[name]; has && string(got) != want || !has && a != 0 && i < len(steps) {
					db.t.Errorf("%s, change %d, %s: image %d has %s = %s, not %s", db.value("select version()"), i, step.sql, side, name, got, want)
				}
			}
		}
		i++
	}
	if i != 3*len(steps) {
		db.t.Errorf("%d events for %d changes", i, 3*len(steps))
	}
}

func TestMySQLSchemaThatTheTableMapContradictsStopsTheFeed(t *testing.T) {
	for _, c := range []struct {
		server             func(*testing.T) *testserver.Database
		declared, altering string
		told               string
	}{
		{sharedMySQL, "int", "modify c int unsigned", "no sign"},
		{sharedMySQL, "varchar(9) charset latin1", "modify c varchar(9) charset cp1251", "the character set cp1251"},
		{sharedMySQL, "text", "modify c blob", "the character set binary"},
		{sharedMySQL, "point", "modify c polygon", "the type polygon"},
		{sharedMySQL, "bit(9)", "modify c bit(10)", "another length"},
		{sharedMySQL, "int unique", "add d bigint unsigned", "3 columns, not 2"},
		{sharedMariaDB, "int", "add d bigint unsigned", "3 columns, not 2"},
		{sharedMariaDB, "varchar(9) charset latin1", "modify c varchar(9) charset utf8mb4", "another length"},
		{sharedMariaDB, "binary(4)", "modify c binary(5)", "another length"},
		{sharedMariaDB, "datetime(3)", "modify c datetime(4)", "another length or precision"},
		{sharedMariaDB, "date", "modify c mediumint", "another type"},
		{myFullMetadata, "int", "rename column c to d", `the name "d"`},
		{myFullMetadata, "vector(2)", "modify c vector(3)", "another length"},
		{myFullMetadata, "enum('a', 'b')", "modify c enum('b', 'a')", `the label "b" in place 1`},
		{mariaFullMetadata, "set('a')", "modify c set('a', 'b')", "2 labels"},
		{mariaFullMetadata, "int unique", "add d bigint unsigned", "3 columns, not 2"},
	} {
		db := myPassingDatabase(t, c.server(t))
		db.exec("create table t (id int primary key, c " + c.declared + ")")
		f := fileFeed(db).catchUp()
		// The last statement keeps the feed from taking the schema from the catalogue.
		db.exec("set sql_log_bin = 0", "alter table t "+c.altering, "set sql_log_bin = 1", "insert into t (id) values (1)", "drop table t")
		f.attempt().exits(1, db.name+".t at binlog.", c.told)
		f.expect()
	}
}

func TestMySQLLabelsThatTheLogHoldsNeedNoLookup(t *testing.T) {
	db := newDatabase(t, myFullMetadata(t))
	db.exec("create table t (e enum('😀', '😎') collate utf8mb4_bin)")
	f := fileFeed(db).catchUp()
	db.exec("insert into t values (2)", "delete from t")
	myExpectImages(f.catchUp(), `> e="😎"`, `e="😎" >`)
}

func TestMySQLLookupLeavesWhatIsGoneOrHasAnotherType(t *testing.T) {
	for _, server := range []*testserver.Database{sharedMySQL(t), sharedMariaDB(t)} {
		for later, want := range map[string]string{
			"update t set a = 6, `b``?` = null":                             " a=6 b`?=null",
			"alter table t drop a":                                          " b`?=\"é\"",
			"alter table t modify a decimal(5,1)":                           " b`?=\"é\"",
			"alter table t modify `b``?` varchar(9) charset utf16":          " a=5 b`?=\"é\"",
			"alter table t modify `b``?` blob":                              " a=5",
			"alter table t drop primary key; insert into t select * from t": "",
			"alter table t change k renamed varchar(20)":                    "",
			"delete from t": "",
			"drop table t":  "",
		} {
			db := myPassingDatabase(t, server)
			db.exec("create table t (k varchar(20) primary key, n int, a int, `b``?` varchar(9) charset latin1)", `insert into t values ('\\'' or 1 -- ', 0, 5, 'é')`)
			f := fileFeed(db, "--with", "unlogged=lookup").catchUp()
			db.exec("set binlog_row_image = minimal", "update t set n = 1", "set sql_log_bin = 0", later)
			key := `k="\\' or 1 -- "`
			myExpectImages(f.catchUp(), key+" >"+want+" "+key+" n=1")
		}
	}
}

func TestMySQLLookupOutlivesTheKillOfItsIdleConnection(t *testing.T) {
	db := myDatabase(t, "create table t (id int primary key, n int, a int)", "insert into t values (1, 0, 5)")
	f := fileFeed(db, "--with", "unlogged=lookup").catchUp()
	user, url := myUser(db, myPassword, myPrivileges)
	f.from = url
	p := f.start().awaitStreaming()
	for n := 1; n <= 2; n++ {
		db.exec("set binlog_row_image = minimal", fmt.Sprint("update t set n = ", n))
		f.awaitRecords(n)
		db.exec("kill " + db.value("select id from information_schema.processlist where command = 'Sleep' and user = '"+user+"'"))
	}
	myExpectImages(f, "id=1 > a=5 id=1 n=1", "id=1 > a=5 id=1 n=2")
	if log := p.stderr.String(); strings.Count(log, "msg=streaming") != 1 {
		t.Errorf("the feed started over:\n%s", log)
	}
}

func TestMySQLLookupWaitsForTheLoggedCommitAndSeesNoOpenOne(t *testing.T) {
	// This server sends a transaction's log a twentieth of a second before it commits.
	db := myOwn(t, "--binlog-group-commit-sync-delay=50000")
	db.exec("alter table t add a int default 5, add n int")
	f := fileFeed(db, "--with", "unlogged=lookup").catchUp()
	p := f.start().awaitStreaming()
	db.exec("set binlog_row_image = minimal", "insert into t (id) values (1)")
	f.awaitRecords(1)
	p.signal(os.Interrupt)
	p.exits(0)
	db.exec("set binlog_row_image = minimal", "update t set n = 1")
	must(t, db.connect().Exec("begin", "update t set a = 6"))
	myExpectImages(f.catchUp(), "> a=5 id=1 n=null", "id=1 > a=5 id=1 n=1")
}

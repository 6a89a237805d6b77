package schema

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

func sampleCatalog() (*Catalog, Session) {
	c, s := NewCatalog(strings.Clone), Session{Database: "d", MariaDB: true, ServerCharset: "utf8mb4"}
	for _, sql := range []string{"create database d", "create table t (a int primary key)", "create table u (b int)"} {
		c.Apply(sql, s)
	}
	return c, s
}

func summary(o Outcome) (words []string) {
	for _, c := range o.Changes {
		words = append(words, [...]string{"other", "create", "alter", "drop"}[c.Kind]+" "+c.Name.String())
	}
	if o.Truncated.Name != "" {
		words = append(words, "truncate "+o.Truncated.String())
	}
	if o.Written != nil {
		words = append(words, fmt.Sprint("write ", o.Written))
	}
	if o.Unlogged != nil {
		words = append(words, fmt.Sprint("unlogged ", o.Unlogged))
	}
	return words
}

func TestWhatAStatementDoes(t *testing.T) {
	for sql, want := range map[string]string{
		"TRUNCATE `table`": "truncate d.table",
		"-- a\n#b\n/* c */truncate/**/table e . 1t\x00":     "truncate e.1t",
		"/*!50000truncate*/ /* 99999 x */ t":                "truncate d.t",
		"set statement a = (1), b = 'for' for truncate t":   "truncate d.t",
		"rename tables t to v, u to t":                      "alter d.v, alter d.t",
		"DROP TABLE IF EXISTS `t`,`e`.`b` /* generated */":  "drop d.t, drop e.b",
		"create table if not exists t (z int)":              "other d.t",
		"create index i on t (a)":                           "other d.t",
		"alter table t exchange partition p with table e.b": "alter d.t, unlogged [d.t e.b]",
		`alter table t comment 'x\' rename b'`:              "alter d.t",
		"drop schema if exists d":                           "other d.",
		"CREATE DEFINER=`a`@`%` EVENT e do drop table t":    "other d.",
		"create table v (a int) select 1":                   "other d.v, write [d.v]",
		"insert low_priority ignore into t values ('u')":    "write [d.t d.values]",
		"SELECT `e`.`f`(1)":                                 "write [e.f d.1]",

		"":                                 "",
		"create temporary table t (a int)": "",
		"DROP /*!40005 TEMPORARY */ TABLE IF EXISTS t":         "",
		"CREATE DEFINER=`root`@`%` PROCEDURE p() drop table t": "",
		"create spatial reference system 5 name 'on t'":        "",
		"create user event identified by 'secret'":             "",
		"rename user a to b":                                   "",
	} {
		c, s := sampleCatalog()
		if o := c.Apply(sql, s); strings.Join(summary(o), ", ") != want || o.Err != nil {
			t.Errorf("%q: got %q, %v; want %q", sql, summary(o), o.Err, want)
		}
	}
}

func TestWhatIsNotUnderstoodLeavesNoStaleTable(t *testing.T) {
	for sql, unknown := range map[string]string{
		"alter table t add b int, frobnicate c":        "t",
		"alter table t add b int frobnicated":          "t",
		"alter table t frobnicate, rename to u":        "t u",
		"alter table t drop missing":                   "t",
		"alter table t add b int after missing":        "t",
		"alter table t add b int, add (":               "t",
		"create or replace table t (a int frobnicate)": "t",
		"create or replace table t like e.unseen":      "t",
		"rename table t to v, e.unseen to t":           "t",
	} {
		c, s := sampleCatalog()
		c.Apply(sql, s)
		for _, name := range []string{"t", "u"} {
			if table := c.Table(change.TableName{Schema: "d", Name: name}); table == nil || table.IsKnown() == strings.Contains(unknown, name) {
				t.Errorf("%q leaves %+v", sql, table)
			}
		}
	}
}

func TestOnlyAMigrationsTablesAreShadows(t *testing.T) {
	c, s := sampleCatalog()
	for _, name := range []string{"_t_gho", "_t_ghc", "_t_new", "_u_new", "_none_gho", "_u_gho"} {
		c.Apply("create table "+name+" like t", s)
	}
	c.Apply("CREATE DEFINER=`root`@`localhost` TRIGGER `pt_osc_d_t_del` AFTER DELETE ON `d`.`t` FOR EACH ROW DELETE IGNORE FROM `d`.`_t_new` WHERE 1", s)
	c.Apply("create trigger mine after insert on u for each row replace into _u_new values (1)", s)
	c.Apply("rename table u to _u_del, _u_gho to u", s)
	for _, table := range c.Tables() {
		if want := strings.HasPrefix(table.Name, "_t_"); (table.Role == Shadow) != want {
			t.Errorf("%s has the role %q", table.Name, table.Role)
		}
	}
}

func FuzzApply(f *testing.F) {
	for _, name := range []string{"both", "mysql", "mariadb"} {
		script, err := os.ReadFile("testdata/" + name + ".sql")
		if err != nil {
			f.Fatal(err)
		}
		for line := range strings.Lines(string(script)) {
			f.Add(strings.NewReplacer("table s ", "table t ", "table k ", "table t ", "table own ", "table t ").Replace(line), name == "mariadb")
		}
	}
	f.Fuzz(func(t *testing.T, sql string, mariaDB bool) {
		c, s := sampleCatalog()
		s.MariaDB = mariaDB
		c.Apply(sql, s)
		for _, table := range c.Tables() {
			for i, column := range table.Columns {
				if table.column(column.Name) != i {
					t.Fatalf("two columns are named %q", column.Name)
				}
			}
		}
	})
}

func TestAStatementLosesItsOuterCommentsAndStaysRunnable(t *testing.T) {
	for sql, want := range map[string]string{
		"/* a */ alter /*!50100 table */ t add b int -- c": "alter /*!50100 table */ t add b int",
		"/*!40000 ALTER TABLE t DISABLE KEYS */":           "ALTER TABLE t DISABLE KEYS",
		"alter table t /*!50100 remove partitioning */ ":   "alter table t /*!50100 remove partitioning */",
		"/*!50100 alter */ table t /*!50100 add b int */":  "/*!50100 alter */ table t /*!50100 add b int */",
	} {
		c, s := sampleCatalog()
		s.MariaDB = false
		if got := c.Apply(sql, s).Changes[0].Statement; got != want {
			t.Errorf("%q is sent as %q, want %q", sql, got, want)
		}
	}
}

func TestAlterSaysWhetherItMayRewriteValues(t *testing.T) {
	const keeps, rewrites, rekeys = "keeps", "rewrites", "rekeys"
	for want, cases := range map[string][]string{
		keeps: {
			"modify id bigint", "modify u bigint", "modify n int not null", "modify d decimal(12,3)", "modify s varchar(20)", "modify s text",
			"modify c varchar(4)", "modify c char(9)", "modify x longtext", "modify b varbinary(4)", "modify at datetime(6)", "modify e enum('b','c','a')",
			"modify m set('a','c','b')", "convert to character set utf8mb4", "modify s varchar(10) collate latin1_bin", "change id code int", "rename column n to k",
			"change n u int, change u n int unsigned", "add w int default 7", "add w text default (_utf8mb4'x')", "add w int default null", "drop s", "add index (n)",
			"add unique (n)", "alter n set default (rand())", "engine = innodb", "modify p geometry", "add w timestamp null on update now()",
		},
		rewrites: {
			"modify n smallint", "modify n int unsigned", "modify u int", "modify n varchar(20)", "modify d decimal(10,1)", "modify d decimal(10,3)", "modify s varchar(9)",
			"modify s char(10)", "modify x tinytext", "modify x text charset utf8mb4", "modify s varchar(10) charset ascii", "modify s blob", "modify b binary(5)", "modify at datetime",
			"modify at timestamp(3)", "modify e enum('a')", "modify m set('b','a')", "modify f double", "add w int default (rand())", "add w datetime default now()",
			"add w int as (n + 1)", "add w int auto_increment unique", "modify n int auto_increment unique", "modify g int as (n + 2) stored", "drop n, add n int", "frobnicate",
		},
		rekeys: {"modify id smallint", "drop primary key", "drop primary key, add primary key (id, n)", "drop id, add id int primary key"},
	} {
		for _, clauses := range cases {
			c, session := NewCatalog(strings.Clone), Session{Database: "db", Mode: strictModes}
			c.Apply(`create table t (id int primary key, n int, u int unsigned, d decimal(10,2), f float, s varchar(10), c char(4), x text, b binary(4),
				at datetime(3), e enum('a','b'), m set('a','b'), p point, g int as (n + 1) stored) charset latin1`, session)
			r, got := c.Apply("alter table t "+clauses, session).Changes[0].Restatement, keeps
			if r.Rekeyed {
				got = rekeys
			} else if r.Cause != "" {
				got = rewrites
			}
			if got != want {
				t.Errorf("%s: %s (%s), want %s", clauses, got, r.Cause, want)
			}
		}
	}
}

func TestConditionCannotLeaveItsParentheses(t *testing.T) {
	for sql, want := range map[string]bool{
		"a = 1": true, "(a or b) and c = ');' -- note": true, "`)` = 1 /* ) */": true,
		"a) or (b": false, "a; drop table t": false, "(a": false, "a = 'x": false, "a /* ": false, "a) /*": false, "/*!99999 ( */ a) or (b /*!99999 ) */": false,
	} {
		if IsEnclosed(sql, false) != want {
			t.Errorf("%q: want %t", sql, want)
		}
	}
}

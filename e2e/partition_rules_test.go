package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// expectRows compares each record as its operation, its key and its new row.
func (f *feed) expectRows(want ...string) {
	f.t.Helper()
	var got []string
	for _, r := range f.records() {
		e := r.envelope(f.t)
		after, err := json.Marshal(e.After)
		must(f.t, err)
		got = append(got, e.Op+" "+string(r.Key)+" "+string(after))
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("with %v got:\n%s\nwant:\n%s", f.flags, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestRulesForAPartitionedTableCoverItsPartitions(t *testing.T) {
	const key, bare = `{"id":1} `, `{"id":1} {"id":1}`
	for name, c := range map[string]struct {
		options []string
		want    string
	}{
		"mask":       {[]string{`column.mask.with.2.chars=public\.p\.s`}, key + `{"id":1,"s":"**"}`},
		"own mask":   {[]string{`column.mask.with.2.chars=public\.p\.s`, `column.mask.with.3.chars=public\.leaf\.s`}, key + `{"id":1,"s":"***"}`},
		"exclude":    {[]string{`column.exclude.list=public\.middle\.s`}, bare},
		"include":    {[]string{`column.include.list=public\.p\.id`}, bare},
		"truncation": {[]string{`column.truncate.to.4.chars=public\.leaf\.s`, `column.truncate.to.2.chars=public\.p\.s`}, key + `{"id":1,"s":"se"}`},
		"key":        {[]string{`message.key.columns=public.p:s`}, `{"s":"secret"} {"id":1,"s":"secret"}`},
		"own key":    {[]string{`message.key.columns=public.p:s;public.leaf:id`}, key + `{"id":1,"s":"secret"}`},
		"selector":   {[]string{`column-selectors=[{matcher = ["*.leaf"], columns = ["*"]}, {matcher = ["*.p"], columns = ["id"]}]`}, bare},
		"exception":  {[]string{`column-selectors=[{matcher = ["*.leaf"], columns = ["*"]}, {matcher = ["*.*"], columns = ["id"]}]`}, key + `{"id":1,"s":"secret"}`},
		"row filter": {[]string{`row-filters={matcher = ["*.p"], where = "id > 1"}`}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			db := pgDatabase(t, "create table p (id int primary key, s text) partition by range (id)",
				"create table middle partition of p default partition by range (id)", "create table leaf partition of middle default")
			f := fileFeed(db, append(with(c.options...), "--tables", "public.p")...).catchUp()
			db.exec("insert into p values (1, 'secret')")
			f.catchUp().do("recopy", "p", "--where", "true").exits(0)
			if f.catchUp(); c.want == "" {
				f.expectRows()
			} else {
				f.expectRows("c "+c.want, "r "+c.want)
			}
		})
	}
}

func TestAPartitionStaysCoveredWhenTheCatalogueHasLostItsParent(t *testing.T) {
	t.Parallel()
	for _, tables := range []string{"public.p*", "public.*"} {
		db := newDatabase(t, sharedPostgres(t))
		db.exec("create table p (id int primary key, s text) partition by list (id)", "create table a partition of p for values in (1)",
			"create table b partition of p for values in (2)", "create table c partition of p for values in (3)")
		f := fileFeed(db, append(with(`column.exclude.list=public\.p\.s`, `event-filters={matcher = ["*.p"], ignore-event = ["delete"]}`, "drift=warn"),
			"--tables", tables)...).catchUp()
		db.exec("create table unseen partition of p for values in (4)", "insert into p select i, 'secret' from generate_series(1, 4) i", "delete from p",
			"drop table a, unseen", "alter table p detach partition b")
		f.catchUp().expectRows(`c {"id":1} {"id":1}`, `c {"id":2} {"id":2}`, `c {"id":3} {"id":3}`, `c {"id":4} {"id":4}`)
	}
}

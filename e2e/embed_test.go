package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	engine "github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/format/debezium"
	"github.com/tailrace-cdc/tailrace/sink/handler"
	"github.com/tailrace-cdc/tailrace/source/mysql"
)

// embedBuild compiles the example as another module, which cannot import internal packages.
func embedBuild(t *testing.T) string {
	root, err := filepath.Abs("..")
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../examples/embed")))
	for _, arguments := range [][]string{{"mod", "init", "example.com/app"}, {"work", "init", ".", root}, {"build", "-ldflags=-w"}} {
		command := exec.Command("go", arguments...)
		command.Dir = dir
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v: %s", arguments, err, output)
		}
	}
	return filepath.Join(dir, "app")
}

func TestEmbedExampleCopiesResumesAndDrops(t *testing.T) {
	t.Parallel()
	program := embedBuild(t)
	for _, db := range []*database{newDatabase(t, sharedPostgres(t)), newDatabase(t, sharedMySQL(t))} {
		name, state := uniqueName("embedded"), filepath.Join(t.TempDir(), "state")
		start := func(flags ...string) *process {
			return startProcess(t, exec.Command(program, append(flags, "-from", db.url(), "-name", name, "-state", state)...))
		}
		prints := func(lines ...string) {
			p, want := start(), ""
			for _, line := range lines {
				want += name + "." + db.schema() + ".t " + line + "\n"
			}
			eventually(t, "the example's lines", func() bool { return !p.running() || strings.Count(p.stdout.String(), "\n") >= len(lines) })
			p.signal(syscall.SIGTERM)
			if got := p.exits(0).stdout.String(); got != want {
				t.Fatalf("it printed:\n%swant:\n%s", got, want)
			}
		}
		db.exec("create table t (id int primary key, v int)", "insert into t values (1, 10)")
		prints(`r {"id":1} {"id":1,"v":10}`)
		db.exec("update t set v = 11", "delete from t")
		prints(`u {"id":1} {"id":1,"v":11}`, `d {"id":1} null`)
		start("-drop").exits(0)
		db.exec("insert into t values (2, 20)")
		prints(`r {"id":2} {"id":2,"v":20}`)
	}
}

func TestEmbedHandlerGetsAgainWhatItRefused(t *testing.T) {
	t.Parallel()
	db, state := newDatabase(t, sharedMySQL(t)), t.TempDir()
	catchUp := func(handle handler.Func) error {
		source, err := mysql.New(mysql.Config{URL: db.url()})
		must(t, err)
		sink, err := handler.New(state, handle)
		must(t, err)
		config := engine.Config{Source: source, Format: debezium.JSON("app"), Sink: sink, UntilCaughtUp: true, Logger: slog.New(slog.DiscardHandler)}
		return engine.New(config).Run(t.Context())
	}
	db.exec("create table t (id int primary key)", "insert into t values (1)")
	must(t, catchUp(func(context.Context, []handler.Event) error { return nil }))
	db.exec("update t set id = 2")

	var refusedID string
	full := errors.New("the cache is full")
	if err := catchUp(func(_ context.Context, events []handler.Event) error {
		refusedID = string(events[0].ID)
		return full
	}); !errors.Is(err, full) {
		t.Fatalf("the feed ended with %v", err)
	}

	var ids, got []string
	away := true
	must(t, catchUp(func(_ context.Context, events []handler.Event) error {
		if away {
			away = false
			return change.Transientf("the cache is away")
		}
		for _, e := range events {
			ids, got = append(ids, string(e.ID)), append(got, fmt.Sprintf("%s %t %s", e.Key, e.Value != nil, e.Headers))
		}
		return nil
	}))
	want := []string{
		`{"id":1} true [{__debezium.newkey {"id":2}}]`, `{"id":1} false [{__debezium.newkey {"id":2}}]`, `{"id":2} true [{__debezium.oldkey {"id":1}}]`,
	}
	if !slices.Equal(got, want) || ids[0] != refusedID || len(slices.Compact(slices.Clone(ids))) != len(want) {
		t.Errorf("after refusing %s it got %q, with the ids %q", refusedID, got, ids)
	}
}

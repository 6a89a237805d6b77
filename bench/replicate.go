package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// rivalry is the result of a case in which Tailrace races something other than Debezium.
type rivalry struct {
	name, rival string
	changes     int
	ours        cost
	theirs      time.Duration
	target      float64
}

func (r rivalry) row() []string {
	rate := func(d time.Duration) float64 { return float64(r.changes) / d.Seconds() }
	return []string{
		r.name, r.rival, figure(float64(r.changes), 0), pair(rate(r.ours.Elapsed), rate(r.theirs), 0),
		against(r.theirs.Seconds()/r.ours.Elapsed.Seconds(), r.target), figure(r.ours.CPU.Seconds(), 2), figure(r.ours.peakMB(), 0),
	}
}

// replicate races Tailrace into a database against the server's own replication, and its own dump.
func (b *bench) replicate(ctx context.Context, kind testserver.Kind) error {
	if kind == testserver.MariaDB || !b.runs(tailrace) {
		return nil
	}
	for _, w := range slices.Concat(workloads(kind, b.changes)[:2], copies(kind, b.changes)[:1]) {
		if name := caseName(kind, w.name, "database"); b.selection.MatchString(name) {
			log.Printf("%s: racing", name)
			if err := b.raceToDatabase(ctx, name, kind, w); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// replication is a source, and a target server each for Tailrace and its rival, all with the same settings.
type replication struct {
	*bench
	name               string
	workload           workload
	from, ours, theirs source
	feed               feed
}

func (b *bench) raceToDatabase(ctx context.Context, name string, kind testserver.Kind, w workload) (err error) {
	r := &replication{bench: b, name: name, workload: w}
	for _, server := range []*source{&r.from, &r.ours, &r.theirs} {
		if *server, err = startServer(kind); err != nil {
			return err
		}
		defer server.Close()
	}
	r.from.table = r.from.qualify(ordersTable)
	if err := errors.Join(r.from.create(w.schema), r.ours.Exec("", "create database "+databaseName)); err != nil {
		return err
	}
	r.feed = b.newFeed(identifier(string(tailrace), name), r.from, r.ours.URL(databaseName))
	return interruptibly(ctx, func() error {
		if w.reads > 0 {
			return r.raceDump(ctx)
		}
		return r.raceReplica(ctx)
	})
}

func (r *replication) raceReplica(ctx context.Context) error {
	result := rivalry{name: r.name, rival: bySyntax(r.from.Kind, "logical replication", "a replica"), changes: r.workload.total(), target: 1}
	if r.workload.name != bulk {
		result.target = bySyntax(r.from.Kind, 1.3, 5)
	}
	catchUp, err := bySyntax(r.from.Kind, r.subscribe, r.follow)(ctx)
	if err == nil {
		_, err = r.feed.catchUp(ctx)
	}
	if err == nil {
		err = r.from.Exec(databaseName, r.workload.statements...)
	}
	if err != nil {
		return err
	}
	settle()
	began := time.Now()
	if err := catchUp(); err != nil {
		return err
	}
	result.theirs = time.Since(began)
	return r.timeOurs(ctx, result, r.workload.inserts)
}

// follow makes a stopped replica, and returns what runs it until it has caught up.
func (r *replication) follow(context.Context) (catchUp func() error, err error) {
	if err := errors.Join(r.theirs.Follow(r.from.Database), r.theirs.CatchUp(), r.theirs.Exec("", "stop replica")); err != nil {
		return nil, err
	}
	return func() error {
		executed, err := r.from.Query("", "select @@gtid_executed")
		if err != nil {
			return err
		}
		return r.theirs.Exec("", "start replica", fmt.Sprintf("select wait_for_executed_gtid_set('%s')", executed[0][0]), "stop replica")
	}, nil
}

// subscribe is follow for PostgreSQL.
func (r *replication) subscribe(ctx context.Context) (catchUp func() error, err error) {
	err = r.theirs.create(r.workload.schema)
	if err == nil {
		err = r.theirs.Exec(databaseName, "alter table orders replica identity default", fmt.Sprintf(
			"create subscription rival connection '%s' publication dbz_publication with (enabled = false, copy_data = false, binary)", r.from.URL(databaseName)))
	}
	return func() error {
		if err := r.theirs.Exec(databaseName, "alter subscription rival enable"); err != nil {
			return err
		}
		// Ids rise with each transaction, and the last insert is never deleted.
		err := await(ctx, "the subscriber", 20*time.Millisecond, func() (bool, error) {
			rows, err := r.theirs.Query(databaseName, fmt.Sprint("select from orders where id = ", r.workload.inserts))
			return len(rows) > 0, err
		})
		return errors.Join(err, r.theirs.Exec(databaseName, "alter subscription rival disable"))
	}, err
}

func (r *replication) raceDump(ctx context.Context) error {
	kind := r.from.Kind
	result := rivalry{name: r.name, rival: bySyntax(kind, "`pg_dump` into `psql`", "`mysqldump` into `mysql`"), changes: r.workload.reads, target: 1}
	dump, dumpErr := r.from.Client(bySyntax(kind, "pg_dump", "mysqldump"),
		bySyntax(kind, []string{"--table", ordersTable, databaseName}, []string{"--single-transaction", "--set-gtid-purged=OFF", databaseName, ordersTable})...)
	load, loadErr := r.theirs.Client(bySyntax(kind, "psql", "mysql"), databaseName)
	err := errors.Join(dumpErr, loadErr, r.theirs.Exec("", "create database "+databaseName),
		r.from.Exec(databaseName, slices.Concat(r.workload.statements, bySyntax(kind, []string{"vacuum analyze", "checkpoint"}, nil))...))
	if err == nil {
		load.Stdin, err = dump.StdoutPipe()
	}
	if err != nil {
		return err
	}
	settle()
	began := time.Now()
	if err := errors.Join(dump.Start(), load.Run(), dump.Wait()); err != nil {
		return fmt.Errorf("dump and load: %w", err)
	}
	result.theirs, r.feed.flags = time.Since(began), append(r.feed.flags, "--start", "snapshot")
	if err := r.timeOurs(ctx, result, r.workload.reads); err != nil {
		return err
	}
	copied := r.report.rivalries[len(r.report.rivalries)-1].ours
	settle()
	verified, err := measure(ctx, r.feed.argv("verify"))
	if err == nil {
		r.report.rivalries = append(r.report.rivalries, rivalry{caseName(kind, "verify", "database"), "the copy", r.workload.reads, verified, copied.Elapsed, 1})
	}
	return err
}

// timeOurs runs the feed, and checks both targets against the source.
func (r *replication) timeOurs(ctx context.Context, result rivalry, lastID int) (err error) {
	settle()
	if result.ours, err = r.feed.catchUp(ctx); err != nil {
		return err
	}
	want, err := r.from.digest(lastID)
	if err != nil {
		return err
	}
	_, view, _ := strings.Cut(r.workload.schema.statements[0], "create view")
	view, _, _ = strings.Cut(view, ";")
	for who, target := range map[string]source{string(tailrace): r.ours, result.rival: r.theirs} {
		if err := target.Exec(databaseName, "create or replace view"+view); err != nil {
			return err
		}
		if got, err := target.digest(lastID); err != nil || got != want {
			return errors.Join(err, fmt.Errorf("the target of %s differs from the source", who))
		}
	}
	r.report.rivalries = append(r.report.rivalries, result)
	return nil
}

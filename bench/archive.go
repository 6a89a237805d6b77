package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// replay is the result of reading an archive: by Tailrace on all cores and on one, and by mysqlbinlog.
type replay struct {
	name                     string
	changes                  int
	target                   float64
	all, single, mysqlbinlog cost
}

// seek is the result of finding a time in an archive.
type seek struct {
	name  string
	bytes int64
	cost
}

var replayTargets = map[string]float64{bulk: 6, "oltp": 10}

const (
	scalingTarget = 1.7
	// seekTarget is a percentage of the files.
	seekTarget = 1
)

// archives runs the selected cases that read MySQL's logs with no server.
func (b *bench) archives(ctx context.Context) error {
	const kind = testserver.MySQL
	for _, w := range append(workloads(kind, 3*b.changes)[:2], largeLog(b.changes)) {
		name := caseName(kind, "archive", w.name)
		if !b.selection.MatchString(name) || !b.runs(tailrace) {
			continue
		}
		if err := b.timeArchive(ctx, name, w); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// largeLog logs 10 KB for each of n, and stores nothing.
func largeLog(n int) workload {
	w := workload{name: "seek", schema: orders(testserver.MySQL), operations: operations{inserts: n}}
	w.schema.statements = append(w.schema.statements, "create table pit (id int primary key, v text) engine = blackhole")
	w.schema.captured, w.statements = "pit", slices.Repeat([]string{"insert into pit select k, repeat('x', 10000) from thousand where k <= 100"}, n/100)
	return w
}

func (b *bench) timeArchive(ctx context.Context, name string, w workload) error {
	log.Printf("%s: writing %d changes", name, w.total())
	from, err := startSource(ctx, testserver.MySQL, w.schema)
	if err != nil {
		return err
	}
	defer from.Close()
	dir, half := filepath.Join(b.dir, identifier(name)), len(w.statements)*4/7
	defer os.RemoveAll(dir)
	var middle time.Time
	err = interruptibly(ctx, func() error {
		if err := from.Exec(databaseName, w.statements[:half]...); err != nil {
			return err
		}
		middle = time.Now()
		return from.Exec(databaseName, w.statements[half:]...)
	})
	if err == nil {
		_, err = measure(ctx, []string{b.binary, "archive", "--from", from.URL(""), "--to", dir, "--until", "caught-up"})
	}
	if err == nil {
		err = from.Stop()
	}
	if err != nil {
		return err
	}
	logs, _ := filepath.Glob(filepath.Join(dir, "binlog.*")) // the pattern is sound
	run := []string{b.binary, "run", "--from", "binlog:" + dir, "--tables", from.table, "--with", "include.schema.changes=false"}
	log.Printf("%s: timing", name)
	if settle(); replayTargets[w.name] == 0 {
		return b.timeSeek(ctx, name, logs, run, middle)
	}
	r := replay{name: name, changes: w.total(), target: replayTargets[w.name]}
	if err := expectLines(ctx, run, w.total()); err != nil {
		return err
	}
	rival, err := from.Client("mysqlbinlog", append(logs, "-v")...)
	if err != nil {
		return err
	}
	for spent, argv := range map[*cost][]string{&r.all: run, &r.single: append([]string{"taskset", "-c", "0"}, run...), &r.mysqlbinlog: rival.Args} {
		for range 3 {
			again, err := measure(ctx, argv)
			if err != nil {
				return err
			} else if spent.Elapsed == 0 || again.Elapsed < spent.Elapsed {
				*spent = again
			}
		}
	}
	b.report.replays = append(b.report.replays, r)
	return nil
}

func (b *bench) timeSeek(ctx context.Context, name string, logs, run []string, at time.Time) (err error) {
	s := seek{name: name}
	for _, path := range logs {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		s.bytes += info.Size()
	}
	moment := at.Format(time.RFC3339Nano)
	if s.cost, err = measure(ctx, append(run, "--start", moment, "--until", moment)); err == nil {
		b.report.seeks = append(b.report.seeks, s)
	}
	return err
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

func expectLines(ctx context.Context, argv []string, want int) error {
	var got lineCounter
	cmd := command(ctx, argv)
	cmd.Stdout = &got
	if err := cmd.Run(); err != nil || int(got) == want {
		return err
	}
	return fmt.Errorf("the replay has %d events, and the workload made %d", got, want)
}

func (r replay) row() []string {
	rate := func(c cost) float64 { return float64(r.changes) / c.Elapsed.Seconds() }
	return []string{
		r.name, figure(float64(r.changes), 0), pair(rate(r.all), rate(r.mysqlbinlog), 0), against(rate(r.all)/rate(r.mysqlbinlog), r.target),
		against(rate(r.all)/rate(r.single), scalingTarget), figure(r.all.peakMB(), 0),
	}
}

func (s seek) row() []string {
	percent := 100 * float64(s.ReadBytes) / float64(s.bytes)
	share := fmt.Sprintf("%s%% (%d)", figure(percent, 3), seekTarget)
	if percent >= seekTarget {
		share += ", " + missed
	}
	return []string{s.name, figure(float64(s.bytes)/1e9, 1), figure(float64(s.ReadBytes)/1e6, 1), share, figure(s.Elapsed.Seconds(), 2)}
}

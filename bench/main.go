// Command bench runs Tailrace and the real Debezium, one after the other, on the same changes from the same servers.
// It checks what each delivered, and prints their speed, cost and latency as Markdown. It runs on Linux.
//
// The clock favours Debezium. Its seconds and CPU count from its first event to its last, while Tailrace's cover the
// whole process, and only Tailrace delivers exactly once.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// bench is one run's settings, shared servers and results.
type bench struct {
	selection *regexp.Regexp
	changes   int
	duration  time.Duration
	only      engine
	binary    string
	crossed   bool
	chart     string

	dir      string
	broker   *testserver.Kafka // nil until a case needs it
	registry *srfake.Registry
	report   report
}

// engine is one of the two contenders.
type engine string

const (
	tailrace engine = "tailrace"
	debezium engine = "debezium"
)

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if len(os.Args) > 2 && os.Args[1] == measureVerb {
		err = printCost(ctx, os.Args[2:])
	} else if b, usageErr := parseFlags(); usageErr != nil {
		fmt.Fprintln(os.Stderr, "bench:", usageErr)
		os.Exit(2)
	} else if b.chart != "" {
		err = writeChart(b.chart)
	} else {
		err = b.run(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (b *bench, err error) {
	b = &bench{}
	pattern := flag.String("run", "", "run only the cases whose names match this `regexp`; a name is mariadb/{bulk,oltp,copy}/file,\n"+
		"or mysql/ or postgres/ and then {bulk,oltp}/{file,kafka,kafka-schemas}, {one-transaction,wide,json,megabyte}/file,\n"+
		"copy/{file,kafka}, copy-{tenfold,uuid,composite,small-tables}/file, many-tables/{file,start-up} or latency/{at-least-once,exactly-once};\n"+
		"{bulk,oltp,copy}/database or serve/{idle-file,idle-kafka,busy-server,bulk}; or mysql/sinks/{webhook,folder,s3,s3-parquet,nats},\n"+
		"or mysql/{formats,outbox}/FORMAT/{file,kafka} or mysql/archive/{bulk,oltp,seek};\n"+
		"or sweep/{mysql,mariadb,postgres,archive,kafka}/{sysbench,pgbench,narrow,wide,huge,many-tables,single-row}/{file,copy,serve,SINK,FORMAT}")
	flag.BoolVar(&b.crossed, "crossed", false, "send each of the sweep's loads to every sink and in every format, and not sysbench alone")
	flag.IntVar(&b.changes, "n", 1_000_000, "`changes` in a bulk or oltp backlog, a multiple of 1000; the others grow in proportion")
	flag.DurationVar(&b.duration, "latency", 10*time.Second, "how long to sample each latency, after a warm-up")
	only := flag.String("only", "", "run only this `engine`: tailrace or debezium")
	flag.StringVar(&b.binary, "tailrace", "", "time this `binary` instead of building ./cmd/tailrace")
	flag.StringVar(&b.chart, "chart", "", "run nothing, and draw the throughput table of this Markdown `page` as an SVG beside it")
	flag.Parse()
	switch b.only = engine(*only); {
	case flag.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q: select cases with -run", flag.Arg(0))
	case b.changes <= 0 || b.changes%1000 != 0:
		return nil, errors.New("-n must be a positive multiple of 1000")
	case b.duration < time.Second:
		return nil, errors.New("-latency must be at least 1s")
	case b.only != "" && b.only != tailrace && b.only != debezium:
		return nil, errors.New("-only must be tailrace or debezium")
	}
	b.selection, err = regexp.Compile(*pattern)
	return b, err
}

func (b *bench) runs(e engine) bool { return b.only == "" || b.only == e }

func (b *bench) run(ctx context.Context) (err error) {
	// The servers' folders follow TMPDIR. /tmp is often held in memory, where a sync costs nothing.
	if err := os.Setenv("TMPDIR", cmp.Or(os.Getenv("TMPDIR"), "/var/tmp")); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "tailrace-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	defer b.closeBroker()
	b.registry = srfake.New()
	defer b.registry.Close()
	if err := b.build(ctx); err != nil {
		return err
	}

	defer b.report.print(os.Stdout) // A failure need not cost the results before it.
	for _, kind := range []testserver.Kind{testserver.MySQL, testserver.MariaDB, testserver.Postgres} {
		for _, w := range slices.Concat(workloads(kind, b.changes), copies(kind, b.changes), formats(kind, b.changes)) {
			if err := b.throughput(ctx, kind, w); err != nil {
				return err
			}
		}
		if err := b.replicate(ctx, kind); err != nil {
			return err
		}
		if err := b.latencies(ctx, kind); err != nil {
			return err
		}
	}
	if err := b.otherSinks(ctx); err != nil {
		return err
	}
	if err := b.serve(ctx); err != nil {
		return err
	}
	if err := b.archives(ctx); err != nil {
		return err
	}
	if err := b.sweep(ctx); err != nil {
		return err
	}
	if b.report.empty() {
		return errors.New("no case matches: -h lists them")
	}
	return b.report.failures()
}

func (b *bench) build(ctx context.Context) (err error) {
	if b.binary != "" || !b.runs(tailrace) {
		return nil
	}
	b.binary, err = testserver.BuildTailrace(ctx, b.dir)
	return err
}

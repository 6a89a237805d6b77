package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/retry"
	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const (
	idleFeeds = 100
	// In the case busyServer, a table that no feed captures takes so many commits a second.
	busyServer, busyCommits = "busy-server", 100
	// idleWarmUp outlasts the feeds' first commits, and idleSpan several of their slowest timers.
	idleWarmUp, idleSpan = 20 * time.Second, 30 * time.Second
	// The targets: megabytes and percent of a core for the idle feeds, and how many percent slower than run a feed may be.
	idleMemoryTarget, idleCPUTarget, servedTarget = 300, 5, 10
)

// serving is one figure of tailrace serve, which should stay under its target.
type serving struct {
	name, measure string
	value, target float64
}

func (s serving) row() []string {
	verdict := fmt.Sprintf("%.1f (%g)", s.value, s.target)
	if s.value > s.target {
		verdict = fmt.Sprintf("%.1f (%g, %s)", s.value, s.target, missed)
	}
	return []string{s.name, s.measure, verdict}
}

// serve runs the cases KIND/serve/{idle-file,idle-kafka,busy-server,bulk}.
func (b *bench) serve(ctx context.Context) error {
	for _, kind := range []testserver.Kind{testserver.MySQL, testserver.Postgres} {
		for _, variant := range []string{"idle-file", "idle-kafka", busyServer, bulk} {
			name, measure := caseName(kind, "serve", variant), b.serveIdle
			if !b.runs(tailrace) || !b.selection.MatchString(name) {
				continue
			} else if variant == bulk {
				measure = b.serveBulk
			}
			log.Printf("%s: timing", name)
			if err := measure(ctx, kind, name); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// node is a running tailrace serve.
type node struct {
	pid      int
	url, log string
}

// whileServing serves a folder, with the state that newFeed gives to a feed of that name.
func (b *bench) whileServing(ctx context.Context, name string, files map[string]string, work func(node) error) error {
	folder, n := filepath.Join(b.dir, name+".feeds"), node{log: filepath.Join(b.dir, name+".log")}
	err := os.MkdirAll(folder, 0o700)
	for feed, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, feed+".yaml"), []byte(text), 0o600))
	}
	output, createErr := os.Create(n.log)
	if err = errors.Join(err, createErr); err != nil {
		return err
	}
	defer output.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cmd := command(ctx, []string{b.binary, "serve", folder, "--listen", "127.0.0.1:0", "--state", filepath.Join(b.dir, name)})
	if cmd.Stderr = output; cmd.Start() != nil {
		return errors.New("tailrace serve does not start")
	}
	logged, err := n.awaitLog(ctx, "msg=listening", 1)
	if err == nil {
		n.pid, n.url = cmd.Process.Pid, "http://"+regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(logged)[1]
		err = work(n)
	}
	stop()
	_ = cmd.Wait() // it reports the signal
	return err
}

func (n node) awaitLog(ctx context.Context, text string, times int) (logged string, err error) {
	err = await(ctx, "the log to say "+text, 5*time.Millisecond, func() (bool, error) {
		content, err := os.ReadFile(n.log)
		if logged = string(content); strings.Contains(logged, "tailrace: ") {
			err = errors.New(logged[strings.LastIndex(logged, "tailrace: "):])
		}
		return strings.Count(logged, text) >= times, err
	})
	return logged, err
}

// poll reads the paths to their ends, again and again until ctx ends.
func (n node) poll(ctx context.Context, every time.Duration, paths ...string) {
	for _, path := range paths {
		go func() {
			for going := true; going; going = retry.Pause(ctx, every) {
				request, _ := http.NewRequestWithContext(ctx, http.MethodGet, n.url+path, nil)
				if response, err := http.DefaultClient.Do(request); err == nil {
					_, _ = io.Copy(io.Discard, response.Body)
					response.Body.Close()
				}
			}
		}()
	}
}

// serveIdle gives each feed a table with a row, and has Prometheus scrape them.
func (b *bench) serveIdle(ctx context.Context, kind testserver.Kind, name string) (err error) {
	var from source
	if kind == testserver.Postgres {
		from.Database, err = testserver.StartPostgres("max_connections=600", "max_wal_senders=200", "max_replication_slots=200")
	} else {
		from.Database, err = testserver.StartMySQL("--max-connections=600")
	}
	if err != nil {
		return err
	}
	defer from.Close()
	toKafka := strings.HasSuffix(name, "kafka")
	if toKafka {
		if err := b.startBroker(ctx); err != nil {
			return err
		}
	}
	files, tables := map[string]string{}, schema{captured: everyTable}
	for i := range idleFeeds {
		feed := identifier(name, fmt.Sprint(i))
		to := "file:" + filepath.Join(b.dir, feed+".jsonl")
		if toKafka {
			to = "kafka://" + b.broker.Addr()
		}
		files[feed] = fmt.Sprintf("from: %s\nto: %s\ntables: %s\n", from.URL(databaseName), to, from.qualify(fmt.Sprint("t", i)))
		tables.statements = append(tables.statements, fmt.Sprintf("create table t%d (id int primary key)", i), fmt.Sprintf("insert into t%d values (1)", i))
	}
	if err := from.create(tables); err != nil {
		return err
	}
	return b.whileServing(ctx, identifier(name), files, func(n node) error {
		if _, err := n.awaitLog(ctx, "msg=streaming", idleFeeds); err != nil {
			return err
		}
		scraping, stop := context.WithCancel(ctx)
		defer stop()
		n.poll(scraping, 15*time.Second, "/metrics")
		writer := make(chan error, 1)
		if strings.HasSuffix(name, busyServer) {
			go func() { writer <- commitElsewhere(scraping, from) }()
		}
		time.Sleep(idleWarmUp)
		before, err := costSoFar(n.pid)
		time.Sleep(idleSpan)
		after, afterErr := costSoFar(n.pid)
		if len(writer) > 0 {
			return <-writer
		}
		b.report.servings = append(b.report.servings, serving{name, "Peak MB", after.peakMB(), idleMemoryTarget},
			serving{name, "Percent of a core", 100 * (after.CPU - before.CPU).Seconds() / idleSpan.Seconds(), idleCPUTarget})
		return errors.Join(err, afterErr)
	})
}

// commitElsewhere ends only with an error, or with ctx.
func commitElsewhere(ctx context.Context, on source) error {
	conn, err := on.Connect(databaseName)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = conn.Exec("create table elsewhere (id int primary key)")
	for id, ticks := 0, time.Tick(time.Second/busyCommits); err == nil; id++ {
		<-ticks
		err = cmp.Or(ctx.Err(), conn.Exec(fmt.Sprintf("insert into elsewhere values (%d)", id)))
	}
	return err
}

// serveBulk drains one backlog with run and with serve in turn. The machine's speed drifts, so each is held against its
// neighbour, and the figure is the median of those ratios.
func (b *bench) serveBulk(ctx context.Context, kind testserver.Kind, name string) error {
	const rounds = 9
	w := workloads(kind, b.changes)[0]
	from, err := startSource(ctx, kind, w.schema)
	if err != nil {
		return err
	}
	defer from.Close()
	var feeds [2 * rounds]primedFeed
	for i := range feeds {
		out := &lineFile{path: filepath.Join(b.dir, identifier(name, fmt.Sprint(i))+".jsonl")}
		feeds[i] = primedFeed{b.newFeed(identifier(name, fmt.Sprint(i)), from, out.url(), "--with", "include.schema.changes=false"), out}
		if _, err := feeds[i].catchUp(ctx); err != nil {
			return err
		}
	}
	if err := interruptibly(ctx, func() error { return from.Exec(databaseName, w.statements...) }); err != nil {
		return err
	}
	var costs [len(feeds)]cost
	for i, f := range feeds {
		syscall.Sync()
		if i%2 == 0 {
			costs[i], err = f.catchUp(ctx)
		} else {
			costs[i], err = b.catchUpWatched(ctx, identifier(name, fmt.Sprint(i)), f.feed)
		}
		if err != nil {
			return err
		} else if lines, err := f.output.length(ctx); err != nil || lines != w.total() {
			return errors.Join(err, fmt.Errorf("%d of %d changes were delivered", lines, w.total()))
		} else if err := f.output.remove(ctx); err != nil {
			return err
		}
	}
	more := func(of func(cost) time.Duration) float64 {
		var percents []float64
		for pair := range slices.Chunk(costs[:], 2) {
			percents = append(percents, 100*(of(pair[1]).Seconds()/of(pair[0]).Seconds()-1))
		}
		slices.Sort(percents)
		return percents[rounds/2]
	}
	b.report.servings = append(b.report.servings,
		serving{name, "Percent more time than `run`", more(func(c cost) time.Duration { return c.Elapsed }), servedTarget},
		serving{name, "Percent more CPU than `run`", more(func(c cost) time.Duration { return c.CPU }), servedTarget})
	return nil
}

// catchUpWatched asks of the server what an open console does, the tail included.
func (b *bench) catchUpWatched(ctx context.Context, name string, f feed) (spent cost, err error) {
	began := time.Now()
	err = b.whileServing(ctx, name, map[string]string{name: f.with("--until", "caught-up").file()}, func(n node) error {
		if _, err := n.awaitLog(ctx, "msg=streaming", 1); err != nil {
			return err
		}
		watching, stop := context.WithCancel(ctx)
		defer stop()
		at := "/api/feeds/" + name
		n.poll(watching, time.Second, "/api/feeds", at+"/history", at+"/copies", at+"/events", at+"/tail")
		if _, err := n.awaitLog(ctx, "caught up", 1); err != nil {
			return err
		}
		spent, err = costSoFar(n.pid)
		spent.Elapsed = time.Since(began)
		return err
	})
	return spent, err
}

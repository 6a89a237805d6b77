package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// report holds the results so far.
type report struct {
	throughputs []throughput
	startUps    []startUp
	latencies   []latency
	replays     []replay
	seeks       []seek
	rivalries   []rivalry
	servings    []serving
	sweeps      []swept
}

const (
	demandingTarget = 5  // times Debezium's events a CPU second
	formatTarget    = 70 // percent of what Tailrace does in Debezium's format
	startUpTarget   = 5 * time.Second
)

// ratios say how many times better than Debezium Tailrace is.
type ratios struct{ speed, cpu, memory float64 }

// target is lower for PostgreSQL's speed because its sender, not the reader, is the limit.
func (t throughput) target() ratios {
	switch copied := t.workload.reads > 0; {
	case copied && t.sink.kafka:
		return ratios{speed: 4, cpu: 7, memory: 6}
	case copied:
		return ratios{speed: 7, cpu: 10, memory: 6}
	}
	target := ratios{speed: 10, cpu: 10, memory: 10}
	if t.sink.kafka {
		target.speed, target.cpu = 5, 7
	}
	if t.kind == testserver.Postgres {
		target.speed = 3
	}
	return target
}

func (r *report) empty() bool {
	return len(r.throughputs)+len(r.startUps)+len(r.latencies)+len(r.replays)+len(r.seeks)+len(r.rivalries)+len(r.servings)+len(r.sweeps) == 0
}

func (r *report) print(w io.Writer) {
	if r.empty() {
		return
	}
	_, java := testserver.Java()
	fmt.Fprintf(w, "%d cores (%s), shared by the database, the engine and the broker; %s; Java %d.\n",
		runtime.NumCPU(), runtime.GOARCH, runtime.Version(), java)

	var races, copied, demanding, formatted, large, startUps, latencies, replays, seeks, rivalries, servings, sweeps [][]string
	var yardstick, plain throughput
	for _, t := range r.throughputs {
		switch {
		case t.sink.form != nil:
			if t.sink.form.name == yardstickForm {
				plain = t
			}
			formatted = append(formatted, t.formatRow(plain))
		case t.workload.name == oneTransaction:
			large = append(large, t.largeRow(yardstick))
		case t.workload.reads > 0:
			copied = append(copied, t.raceRow())
		case t.workload.everyday():
			races = append(races, t.raceRow())
		default:
			demanding = append(demanding, t.demandingRow())
		}
		if t.workload.name == bulk && t.sink == fileSink {
			yardstick = t
		}
	}
	for _, s := range r.startUps {
		startUps = append(startUps, s.row())
	}
	for _, l := range r.latencies {
		latencies = append(latencies, l.row())
	}
	for _, replay := range r.replays {
		replays = append(replays, replay.row())
	}
	for _, s := range r.seeks {
		seeks = append(seeks, s.row())
	}
	for _, rivalry := range r.rivalries {
		rivalries = append(rivalries, rivalry.row())
	}
	for _, s := range r.servings {
		servings = append(servings, s.row())
	}
	for _, s := range r.sweeps {
		sweeps = append(sweeps, s.row())
	}
	printTable(w, "Draining a backlog. Pairs are Tailrace / a tuned Debezium; a ratio is followed by its target.", races,
		"Case", "Changes", "Events a second", "CPU seconds", "Peak MB", "Speed", "Events a CPU second", "Less memory", "Server's limit, events a second")
	printTable(w, "Copying tables. Pairs are Tailrace / a tuned Debezium; a ratio is followed by its target.", copied,
		"Case", "Rows", "Rows a second", "CPU seconds", "Peak MB", "Speed", "Rows a CPU second", "Less memory", "Plain COPY or SELECT, rows a second")
	printTable(w, "Demanding tables. Pairs are Tailrace / a tuned Debezium; a ratio is followed by its target.", demanding,
		"Case", "Changes", "Events a second", "Events a CPU second", "Ratio", "Peak MB", "Server's limit, events a second")
	printTable(w, "Formats. Shares are of `debezium`'s events / bytes a second; the target is 70% of either.", formatted,
		"Case", "Events a second", "MB a second", "Share", "Events a CPU second, Tailrace / Debezium", "Ratio")
	printTable(w, "Other sinks. Pairs are Tailrace / its rival; a ratio is followed by its target.", rivalries,
		"Case", "Rival", "Changes", "Changes a second", "Speed", "CPU seconds", "Peak MB")
	printTable(w, "Replaying an archive. Pairs are Tailrace / `mysqlbinlog -v`; a ratio is followed by its target.", replays,
		"Case", "Changes", "Events a second", "Speed", "All cores against one", "Peak MB")
	printTable(w, "`tailrace serve`, with 100 idle feeds or with one that drains a backlog. A figure is followed by the most that it may be.", servings, "Case", "Measure", "Figure")
	printTable(w, "Finding a time in an archive.", seeks, "Case", "GB of logs", "MB read", "Share", "Seconds")
	printTable(w, fmt.Sprintf("Tailrace's start-up. Pairs are the first run / a restart; the target is under %v.", startUpTarget), startUps,
		"Case", "Tables", "Seconds", "Peak MB")
	printTable(w, "One large transaction. Pairs are Tailrace on it / on `bulk`.", large,
		"Case", "Rows", "Events a second", "Peak MB", "Server's limit, events a second")
	printTable(w, "Commit to consumer at 1,000 transactions a second. Pairs are Tailrace / Debezium; the target is a p99 no worse.", latencies,
		"Case", "Debezium's settings", "p50, ms", "p99, ms")
	printTable(w, fmt.Sprintf("The sweep. Pairs are a tenth of the load / all of it; time may grow %g times, and memory %d times.", timeTarget, memoryTarget), sweeps,
		"Case", "Changes", "Changes a second", "Seconds", "CPU seconds", "Peak MB")
}

func (t throughput) name() string { return caseName(t.kind, t.workload.name, t.sink.name) }

func (t throughput) rate(elapsed time.Duration) float64 {
	return float64(t.workload.total()) / elapsed.Seconds()
}

func (c cost) peakMB() float64 { return float64(c.PeakKB) / 1024 }

func (t throughput) raceRow() []string {
	ours, theirs, target := t.costs[tailrace], t.costs[debezium], t.target()
	return []string{
		t.name(), figure(float64(t.workload.total()), 0),
		pair(t.rate(ours.Elapsed), t.rate(theirs.Elapsed), 0),
		pair(ours.CPU.Seconds(), theirs.CPU.Seconds(), 2),
		pair(ours.peakMB(), theirs.peakMB(), 0),
		against(theirs.Elapsed.Seconds()/ours.Elapsed.Seconds(), target.speed),
		against(theirs.CPU.Seconds()/ours.CPU.Seconds(), target.cpu),
		against(theirs.peakMB()/ours.peakMB(), target.memory),
		figure(t.rate(t.limit), 0),
	}
}

func (t throughput) demandingRow() []string {
	ours, theirs := t.costs[tailrace], t.costs[debezium]
	return []string{
		t.name(), figure(float64(t.workload.total()), 0),
		pair(t.rate(ours.Elapsed), t.rate(theirs.Elapsed), 0), pair(t.rate(ours.CPU), t.rate(theirs.CPU), 0),
		against(theirs.CPU.Seconds()/ours.CPU.Seconds(), demandingTarget),
		pair(ours.peakMB(), theirs.peakMB(), 0), figure(t.rate(t.limit), 0),
	}
}

func (t throughput) formatRow(plain throughput) []string {
	ours, theirs, usual := t.costs[tailrace], t.costs[debezium], plain.costs[tailrace]
	events := 100 * usual.Elapsed.Seconds() / ours.Elapsed.Seconds()
	bytes := events * float64(ours.Bytes) / float64(usual.Bytes)
	share := figure(events, 0) + "% / " + figure(bytes, 0) + "%"
	if max(events, bytes) < formatTarget {
		share += ", " + missed
	}
	return []string{
		t.name(), figure(t.rate(ours.Elapsed), 0), figure(float64(ours.Bytes)/1e6/ours.Elapsed.Seconds(), 0), share,
		pair(t.rate(ours.CPU), t.rate(theirs.CPU), 0), against(theirs.CPU.Seconds()/ours.CPU.Seconds(), demandingTarget),
	}
}

func (s startUp) row() []string {
	seconds := pair(s.first.Elapsed.Seconds(), s.restart.Elapsed.Seconds(), 2)
	if max(s.first.Elapsed, s.restart.Elapsed) >= startUpTarget {
		seconds += ", " + missed
	}
	return []string{s.name, figure(float64(s.tables), 0), seconds, pair(s.first.peakMB(), s.restart.peakMB(), 0)}
}

func (t throughput) largeRow(yardstick throughput) []string {
	large, usual := t.costs[tailrace], yardstick.costs[tailrace]
	return []string{
		t.name(), figure(float64(t.workload.total()), 0),
		pair(t.rate(large.Elapsed), yardstick.rate(usual.Elapsed), 0), pair(large.peakMB(), usual.peakMB(), 0),
		pair(t.rate(t.limit), yardstick.rate(yardstick.limit), 0),
	}
}

func (l latency) row() []string {
	settings := "defaults"
	if l.matchup.tuned {
		settings = "tuned"
	}
	milliseconds := func(e engine, p int) float64 { return 1000 * l.delays[e].percentile(p).Seconds() }
	p99 := pair(milliseconds(tailrace, 99), milliseconds(debezium, 99), 1)
	if len(l.delays) == 2 && milliseconds(tailrace, 99) > milliseconds(debezium, 99) {
		p99 += ", " + missed
	}
	return []string{l.name, settings, pair(milliseconds(tailrace, 50), milliseconds(debezium, 50), 1), p99}
}

const (
	missed     = "**missed**"
	unmeasured = "–"
)

// figure prints x with separators between thousands. An engine that did not run leaves zeros, and quotients of zeros.
func figure(x float64, decimals int) string {
	if x == 0 || math.IsInf(x, 0) || math.IsNaN(x) {
		return unmeasured
	}
	text := fmt.Sprintf("%.*f", decimals, x)
	whole, _, _ := strings.Cut(text, ".")
	for i := len(whole) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func pair(first, second float64, decimals int) string {
	return figure(first, decimals) + " / " + figure(second, decimals)
}

func against(ratio, target float64) string {
	switch text := figure(ratio, 1); {
	case text == unmeasured:
		return text
	case ratio < target:
		return fmt.Sprintf("%s× (%g, %s)", text, target, missed)
	default:
		return fmt.Sprintf("%s× (%g)", text, target)
	}
}

func printTable(w io.Writer, caption string, rows [][]string, headings ...string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s\n\n| %s |\n|%s\n", caption, strings.Join(headings, " | "), strings.Repeat(" --- |", len(headings)))
	for _, row := range rows {
		fmt.Fprintf(w, "| %s |\n", strings.Join(row, " | "))
	}
}

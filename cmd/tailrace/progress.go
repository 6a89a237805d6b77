package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/tailrace-cdc/tailrace/snapshot"
)

const (
	samplePause = 200 * time.Millisecond
	logPause    = 10 * time.Second
	// rateWindow is how far back a rate looks.
	rateWindow = 10 * time.Second
)

// progress shows how far a run's copies are. It samples them, so a short copy shows nothing and a slow terminal
// holds up no row.
type progress struct {
	latest atomic.Pointer[snapshot.Progress]
	stop   context.CancelFunc
	done   sync.WaitGroup
}

// display shows one frame after another, until it is cleared.
type display interface {
	show(frame)
	clear()
}

// frame is a sample of the copies, with their rates.
type frame struct {
	*snapshot.Progress
	rate   float64
	tables []tableFrame
}

type tableFrame struct {
	snapshot.TableProgress
	rate float64
}

func startProgress(eventsOnStdout bool) *progress {
	var out display = new(progressLog)
	if term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb" && (!eventsOnStdout || !mayReachTerminal(os.Stdout)) {
		out = new(bars)
	}
	p := new(progress)
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	p.done.Go(func() { p.follow(ctx, out) })
	return p
}

// mayReachTerminal counts a pipe, since jq or grep at its end would write there.
func mayReachTerminal(file *os.File) bool {
	info, err := file.Stat()
	return err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 || term.IsTerminal(int(file.Fd()))
}

func (p *progress) close() {
	p.stop()
	p.done.Wait()
}

func (p *progress) follow(ctx context.Context, out display) {
	defer out.clear()
	var whole meter
	var meters map[string]meter
	for ticks := time.Tick(samplePause); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			sample := p.latest.Load()
			if sample == nil {
				whole, meters = nil, nil
				out.clear()
				continue
			}
			whole = whole.with(now, sample.Rows)
			f, kept := frame{Progress: sample, rate: whole.rate()}, map[string]meter{}
			for _, t := range sample.Active {
				kept[t.Table] = meters[t.Table].with(now, t.Rows)
				f.tables = append(f.tables, tableFrame{t, kept[t.Table].rate()})
			}
			meters = kept
			out.show(f)
		}
	}
}

// meter holds the recent readings of a count of rows.
type meter []reading

type reading struct {
	at   time.Time
	rows int64
}

func (m meter) with(now time.Time, rows int64) meter {
	for len(m) > 0 && (now.Sub(m[0].at) > rateWindow || rows < m[len(m)-1].rows) { // a count that falls has begun again
		m = m[1:]
	}
	return append(m, reading{now, rows})
}

func (m meter) rate() float64 {
	if len(m) < 2 {
		return 0
	}
	first, last := m[0], m[len(m)-1]
	return float64(last.rows-first.rows) / last.at.Sub(first.at).Seconds()
}

// left is empty once the table has outgrown the server's guess.
func (t tableFrame) left() string {
	if t.rate == 0 || t.Rows >= t.Estimate {
		return ""
	}
	return roughly(max(time.Second, time.Duration(min(float64(t.Estimate-t.Rows)/t.rate, 1e9)*float64(time.Second))))
}

func describeRows(t snapshot.TableProgress) string {
	if t.Rows >= t.Estimate {
		return counted(t.Rows, "row")
	}
	return fmt.Sprintf("%s of about %s (%d%%)", humanize.Comma(t.Rows), counted(t.Estimate, "row"), 100*t.Rows/t.Estimate)
}

// progressLog is the display without a terminal.
type progressLog struct {
	last time.Time
}

func (l *progressLog) clear() { l.last = time.Time{} }

func (l *progressLog) show(f frame) {
	if l.last.IsZero() {
		l.last = time.Now()
	}
	if time.Since(l.last) < logPause {
		return
	}
	l.last = time.Now()
	var reading []string
	for _, t := range f.tables {
		text := t.Table + ": " + describeRows(t.TableProgress)
		if left := t.left(); left != "" {
			text += ", " + left + " left"
		}
		reading = append(reading, text)
	}
	slog.Info("copy progress", "tables", fmt.Sprintf("%d/%d", f.Done, f.Done+f.Left), "rows", f.Rows, "rows/s", int64(f.rate), "reading", strings.Join(reading, "; "))
}

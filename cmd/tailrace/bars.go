package main

import (
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// console is standard error. While there are bars, it puts the log's lines above them.
var console screen

type screen struct {
	mu   sync.Mutex
	bars *mpb.Progress
}

func (s *screen) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bars != nil {
		if n, err := s.bars.Write(line); err == nil {
			return n, nil
		}
	}
	return os.Stderr.Write(line)
}

// bars is the display on a terminal: a bar for each table that is being read, over a line for the whole.
type bars struct {
	container *mpb.Progress
	whole     *bar
	tables    map[string]*bar
}

type bar struct {
	*mpb.Bar
	text atomic.Value
}

func (b *bar) decorator(options ...decor.WC) decor.Decorator {
	return decor.Any(func(decor.Statistics) string { return b.text.Load().(string) }, options...)
}

const nameWidth = 28

func (b *bars) show(f frame) {
	summary := fmt.Sprintf("Copied %d of %s, %s, %s", f.Done, counted(f.Done+f.Left, "table"), counted(f.Rows, "row"), perSecond(f.rate))
	if b.container == nil {
		b.open(summary)
	}
	b.whole.text.Store(summary)
	shown := map[string]*bar{}
	for _, t := range f.tables {
		text := brief(t.Rows) + " rows  " + perSecond(t.rate)
		if left := t.left(); left != "" {
			text = fmt.Sprintf("%2d%%  %s  %s left", 100*t.Rows/t.Estimate, text, left)
		}
		one := b.tables[t.Table]
		if delete(b.tables, t.Table); one == nil {
			one = b.add(t.Table, text)
		}
		if one != nil {
			one.text.Store(text)
			if t.Estimate > 0 {
				one.SetTotal(max(t.Estimate, t.Rows+1), false)
				one.SetCurrent(t.Rows)
			}
			shown[t.Table] = one
		}
	}
	for _, finished := range b.tables {
		finished.Abort(true)
	}
	b.tables = shown
}

func (b *bars) open(summary string) {
	b.container, b.whole = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithRefreshRate(samplePause)), new(bar)
	b.whole.text.Store(summary)
	b.whole.Bar, _ = b.container.Add(0, mpb.NopStyle().Build(), mpb.PrependDecorators(b.whole.decorator()), mpb.BarPriority(math.MaxInt32))
	console.mu.Lock()
	defer console.mu.Unlock()
	console.bars = b.container
}

// add returns nil once the terminal has gone.
func (b *bars) add(table, text string) *bar {
	one, name := new(bar), runewidth.Truncate(printable(table), nameWidth, "…")
	one.text.Store(text)
	one.Bar, _ = b.container.Add(0, mpb.BarStyle().Build(), mpb.BarWidth(40),
		mpb.PrependDecorators(decor.Name(name, decor.WCSyncWidthR)), mpb.AppendDecorators(one.decorator(decor.WCSyncWidthR)))
	if one.Bar == nil {
		return nil
	}
	return one
}

// clear holds back the log meanwhile. The frames that remove the bars write out the lines that came before.
func (b *bars) clear() {
	if b.container == nil {
		return
	}
	console.mu.Lock()
	defer console.mu.Unlock()
	for _, one := range b.tables {
		one.Abort(true)
	}
	if b.whole.Bar != nil {
		b.whole.Abort(true)
	}
	b.container.Wait()
	*b, console.bars = bars{}, nil
}

func brief(n int64) string {
	return strings.ReplaceAll(humanize.SIWithDigits(float64(n), 1, ""), " ", "")
}

func perSecond(rate float64) string { return brief(int64(rate)) + "/s" }

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// plantedVariable names the plant that a planted binary turns on. No other binary reads it.
const plantedVariable = "TAILRACE_PLANTED"

// maxAttempts bounds the rounds that one plant is given. Most show only if a fault falls at the right moment.
const maxAttempts = 20

// plant is a mistake that the engine could have had, and a round in which it can show.
type plant struct {
	name  string
	edits []edit
	sink  string
	only  []string
	traits
	// shows are the breaches that count as catching it.
	shows []breach
}

// edit replaces a text that a file has once. In the new one, PLANTED is the condition that the plant is on.
type edit struct{ file, old, new string }

var plants = []plant{
	{
		name: "checkpoint-before-ack", sink: "webhook", only: []string{"kill-stalled"}, shows: []breach{lost},
		edits: []edit{{"feed/deliver.go", "receipt := p.acks.add(u, empty)", `receipt := p.acks.add(u, empty)
			if PLANTED { spare := *receipt; p.acks.ack(receipt, change.Mark{}); receipt = &spare }`}},
	},
	{
		name: "confirm-before-checkpoint", sink: "webhook", only: []string{"kill-stalled"}, shows: []breach{lost, stopped},
		edits: []edit{
			{"feed/deliver.go", "size, midTransaction := u.size(), u.midTransaction", `size, midTransaction := u.size(), u.midTransaction
				if PLANTED { p.log.Confirm(u.checkpoint.Position); p.committer.confirm = func(change.Position) {} }`},
		},
	},
	{
		name: "no-truncation", sink: "file", only: []string{"kill"}, shows: []breach{repeated, damaged},
		edits: []edit{{"sink/lines/recover.go", "case last.Closed:", "case last.Closed, PLANTED:"}},
	},
	{
		name: "resume-skips-a-row", sink: "file", only: []string{"cut-source"}, shows: []breach{lost},
		edits: []edit{{"feed/progress.go", "return t.gate.open() && c.seen > c.skip", `if PLANTED && t.gate.Txn != "" && c.seen == c.skip+1 { return false }
			return t.gate.open() && c.seen > c.skip`}},
	},
	{
		name: "early-watermark", sink: "file", only: []string{"kill"}, traits: traits{watermarks: true}, shows: []breach{brokenMark},
		edits: []edit{{"feed/progress.go", "func (p *progress) watermark() int64 {", `func (p *progress) watermark() int64 {
			if PLANTED { return p.clock + 100_000 }`}},
	},
	{
		name: "no-fence", sink: "folder", only: []string{"successor"}, shows: []breach{twoAtOnce, repeated},
		edits: []edit{
			{"sink/bucket/sink.go", "if s.claimed && m.Sequence > 0", "if !(PLANTED) && s.claimed && m.Sequence > 0"},
			{"sink/bucket/sink.go", "func (s *Sink) fencedError() error {", `func (s *Sink) fencedError() error {
				if PLANTED { return change.Transientf("another process has committed") }`},
		},
	},
}

func (p plant) plan(seed uint64) *plan {
	return &plan{seed: seed, source: "postgres", sink: p.sink, faults: 4, only: p.only, planted: p.name, traits: p.traits}
}

// catch plays rounds until one fails as the plant should make it.
func (p plant) catch(ctx context.Context, binary string, seed uint64) (how string, _ error) {
	var otherwise error
	for attempt := range uint64(maxAttempts) {
		_, dir, err := play(ctx, binary, p.plan(seed+attempt))
		switch v, isViolation := errors.AsType[*violation](err); {
		case err == nil:
		case !isViolation:
			return "", fmt.Errorf("%s: %w\n  logs: %s", p.name, err, dir)
		case slices.Contains(p.shows, v.breach):
			how, _, _ = strings.Cut(v.Error(), "\n")
			return fmt.Sprintf("in round %d: %.200s", attempt+1, how), os.RemoveAll(dir)
		default:
			otherwise = errors.Join(otherwise, err, os.RemoveAll(dir))
		}
	}
	return "", errors.Join(fmt.Errorf("%s was not caught as %q in %d rounds", p.name, p.shows, maxAttempts), otherwise)
}

func catchAll(ctx context.Context, out io.Writer, binary string, seed uint64, parallel int) error {
	var mu sync.Mutex
	var rounds errgroup.Group
	rounds.SetLimit(parallel)
	var failures error
	for _, p := range plants {
		rounds.Go(func() error {
			how, err := p.catch(ctx, binary, seed)
			mu.Lock()
			defer mu.Unlock()
			if failures = errors.Join(failures, err); err == nil {
				fmt.Fprintln(out, "caught", p.name, how)
			}
			return ctx.Err()
		})
	}
	if err := errors.Join(rounds.Wait(), failures); err != nil {
		return err
	}
	fmt.Fprintf(out, "All %d planted faults were caught.\n", len(plants))
	return nil
}

// Command torture runs Tailrace between real servers while random transactions and DDL are written and random faults
// strike. It then holds all that was delivered against the writers' own record of what they committed.
// docs/guarantees.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// settings are the command line's.
type settings struct {
	seed                 uint64
	sources, sinks, only []string
	faults, parallel     int
	planted              bool
	binary               string
}

func main() {
	s, err := parseFlags(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "torture:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err = s.run(ctx, os.Stdout)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "torture:", err)
		os.Exit(1)
	}
}

func parseFlags(arguments []string) (*settings, error) {
	var sinkNames, faultNames []string
	for _, k := range sinkKinds {
		sinkNames = append(sinkNames, k.name)
	}
	for _, f := range faults {
		faultNames = append(faultNames, f.name)
	}
	s, flags := &settings{sources: sourceNames, sinks: sinkNames}, flag.NewFlagSet("scripts/torture", flag.ContinueOnError)
	choice := func(chosen *[]string, name, usage string, all []string) {
		flags.Func(name, usage+", with commas between (default all): "+strings.Join(all, ", "), func(list string) error {
			*chosen = strings.Split(list, ",")
			if i := slices.IndexFunc(*chosen, func(one string) bool { return !slices.Contains(all, one) }); i >= 0 {
				return fmt.Errorf("%q is none of %s", (*chosen)[i], strings.Join(all, ", "))
			}
			return nil
		})
	}
	flags.Uint64Var(&s.seed, "seed", 0, "the seed of the schemas, transactions and faults (default a random one)")
	choice(&s.sources, "sources", "the `sources`", sourceNames)
	choice(&s.sinks, "sinks", "the `sinks`", sinkNames)
	choice(&s.only, "only", "the `faults` to choose from", faultNames)
	flags.IntVar(&s.faults, "faults", 6, "the faults in each round; there is a round for each source and sink")
	flags.IntVar(&s.parallel, "parallel", 3, "the rounds that run at once")
	flags.BoolVar(&s.planted, "planted", false, "show that the test can fail: plant faults in the engine, each of which must be caught")
	flags.StringVar(&s.binary, "binary", "", "the tailrace to test (default one built from this checkout)")
	switch err := flags.Parse(arguments); {
	case err != nil:
		return nil, err
	case flags.NArg() > 0:
		return nil, fmt.Errorf("%q is not a flag: see scripts/torture -h", flags.Arg(0))
	case s.faults < 1 || s.parallel < 1:
		return nil, errors.New("-faults and -parallel must be at least 1")
	case s.planted && s.binary != "":
		return nil, errors.New("-planted builds a binary of its own: leave out -binary")
	case len(s.plans()) == 0:
		return nil, errors.New("only MySQL and MariaDB have archives: choose another source or sink")
	}
	if s.seed == 0 {
		s.seed = 1 + rand.Uint64N(1e6)
	}
	return s, nil
}

func (s *settings) plans() (plans []*plan) {
	for _, sink := range s.sinks {
		for _, source := range s.sources {
			if sink != "archive" || source != "postgres" {
				p := newPlan(s.seed, source, sink, s.faults)
				p.only, plans = s.only, append(plans, p)
			}
		}
	}
	return plans
}

func (s *settings) run(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp("", "tailrace-torture-build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fmt.Fprintln(out, "seed", s.seed)
	binary := s.binary
	if binary == "" {
		if binary, err = build(ctx, dir, s.planted); err != nil {
			return err
		}
	}
	if s.planted {
		return catchAll(ctx, out, binary, s.seed, s.parallel)
	}
	return playAll(ctx, out, binary, s.plans(), s.parallel)
}

// playAll goes on after a round that fails.
func playAll(ctx context.Context, out io.Writer, binary string, plans []*plan, parallel int) error {
	var mu sync.Mutex
	var rounds errgroup.Group
	rounds.SetLimit(parallel)
	sum, failed, began := tally{faults: map[string]int{}}, 0, time.Now()
	for _, p := range plans {
		rounds.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			result, dir, err := play(ctx, binary, p)
			mu.Lock()
			defer mu.Unlock()
			if sum.add(result); err == nil {
				fmt.Fprintf(out, "ok    %s: %s\n", p, &result)
			} else if ctx.Err() == nil {
				failed++
				fmt.Fprintf(out, "FAIL  %s: %v\n  logs:  %s\n  again: %s\n", p, err, dir, p.command())
			}
			return ctx.Err()
		})
	}
	if err := rounds.Wait(); err != nil {
		return err
	}
	fmt.Fprintf(out, "\n%d rounds in %s: %s.\n%s\n", len(plans), time.Since(began).Round(time.Second), &sum, sum.details())
	if failed > 0 {
		return fmt.Errorf("%d of %d rounds failed", failed, len(plans))
	}
	fmt.Fprintln(out, "Nothing was lost.")
	return nil
}

package main

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strings"
)

// plan is all that a round is given. The seed fixes what is written and which faults come, but not how they interleave.
type plan struct {
	seed         uint64
	source, sink string
	faults       int
	// only, unless it is empty, names the faults to choose from.
	only []string
	// planted names the fault to turn on in a binary that has them.
	planted string

	traits
}

// traits are what the seed makes of a round.
type traits struct {
	// copies starts the feed with a copy of tables that are being written.
	copies bool
	// watermarks uses the format cockroach, with resolved timestamps, in the place of json.
	watermarks bool
	// partialImages has the server log no more of a row than it must.
	partialImages      bool
	keyless, truncates bool
	partitions         int
}

func newPlan(seed uint64, source, sink string, faults int) *plan {
	p := &plan{seed: seed, source: source, sink: sink, faults: faults}
	r, to := p.random("traits"), sinkNamed(sink)
	p.copies, p.watermarks, p.partitions = oneIn(r, 2) && sink != "archive", oneIn(r, 3) && to.hasWatermarks, 1
	if sink == "relay" || sink == "kafka" && oneIn(r, 2) {
		p.partitions = 3
	}
	// A changefeed has no message for a truncate or for a change to a row without a key, and needs whole old rows. Kafka
	// orders a truncate only with its own partition.
	p.partialImages = !p.watermarks && oneIn(r, 2)
	p.truncates = !p.watermarks && p.partitions == 1
	p.keyless = p.truncates && !oneIn(r, 3)
	return p
}

// random returns a generator for one purpose, so that its numbers do not depend on how many the others have drawn.
func (p *plan) random(purpose string) *rand.Rand {
	hash := fnv.New64a()
	fmt.Fprintln(hash, p.source, p.sink, purpose)
	return rand.New(rand.NewPCG(p.seed, hash.Sum64()))
}

func (p *plan) String() string {
	words := []string{p.source + " → " + p.sink}
	for _, trait := range []struct {
		has  bool
		word string
	}{{p.copies, "copy"}, {p.watermarks, "watermarks"}, {p.partialImages, "partial images"}, {p.keyless, "a keyless table"}, {p.partitions > 1, "partitions"}} {
		if trait.has {
			words = append(words, trait.word)
		}
	}
	return strings.Join(words, ", ")
}

func (p *plan) command() string {
	if p.planted != "" {
		return fmt.Sprintf("scripts/torture -planted -seed %d", p.seed)
	}
	command := fmt.Sprintf("scripts/torture -seed %d -sources %s -sinks %s -faults %d", p.seed, p.source, p.sink, p.faults)
	if len(p.only) > 0 {
		command += " -only " + strings.Join(p.only, ",")
	}
	return command
}

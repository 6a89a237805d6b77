package wire

import (
	"slices"
	"testing"
	"time"
)

func TestReaderFailsInsteadOfOverrunning(t *testing.T) {
	r := Reader{Rest: []byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 'a', 0, 10}}
	if little, big, text := r.Little(3), r.Big(6), r.CString(); little != 0x030201 || big != 0x040506070809 || text != "a" || r.Big(0) != 0 || r.Failed {
		t.Errorf("read %x, %x and %q; failed: %t", little, big, text, r.Failed)
	}
	for name, read := range map[string]func(*Reader){
		"number": func(r *Reader) { r.Big(2) }, "negative length": func(r *Reader) { r.Take(-1) }, "unended text": func(r *Reader) { r.CString() },
	} {
		r := Reader{Rest: []byte{1}}
		if read(&r); !r.Failed {
			t.Errorf("%s did not fail", name)
		}
	}
}

// meanRate runs the pacer for a minute against a server whose rate, in MB a second, depends on the pause.
func meanRate(rateAt func(pause time.Duration) float64) (rate float64, longest time.Duration) {
	const cycle, cycles = 20 * time.Millisecond, 3000
	var p pacer
	for i := range cycles {
		pause := p.pause(time.Unix(1, 0).Add(time.Duration(i) * cycle))
		p.received += int(rateAt(pause) * 1e6 * cycle.Seconds())
		rate, longest = rate+rateAt(pause)/cycles, max(longest, pause)
	}
	return rate, longest
}

func TestPacerFindsTheBestPause(t *testing.T) {
	for name, c := range map[string]struct {
		rates [len(pauses)]float64
		best  float64
	}{
		"a large send buffer": {[...]float64{30, 50, 80, 90}, 90},
		"a small send buffer": {[...]float64{30, 50, 25, 12}, 50},
		"a distant server":    {[...]float64{60, 15, 8, 4}, 60},
	} {
		rate, _ := meanRate(func(pause time.Duration) float64 { return c.rates[slices.Index(pauses[:], pause)] })
		if rate < 0.95*c.best {
			t.Errorf("with %s the rate is %.0f, and %.0f can be had", name, rate, c.best)
		}
	}
	if _, longest := meanRate(func(time.Duration) float64 { return 1 }); longest > 0 {
		t.Errorf("a quiet stream is made to wait %s", longest)
	}
}

package wire

import "time"

// pacer decides how long to leave the socket alone once it is empty.
//
// PostgreSQL sends each message by itself. While the reader keeps up, every one costs the server a trip through the
// network stack, which is most of its work. Behind a full receive window they pile up in its send buffer instead, and
// cross in a few large packets. So a near reader narrows its window, which the kernel would otherwise widen to cover
// any pause, and then pauses. Too long a pause fills the send buffer and stalls the server, and that buffer's size
// cannot be seen from here. The pacer therefore lengthens the pause step by step, and steps back when the rate falls.
// A stream that is not a flood gets no pause.
type pacer struct {
	since    time.Time
	received int
	step     int
	// rates holds the last rate at each step.
	rates [len(pauses)]float64
	// wait counts the periods until the next step up. Each step back doubles it, and a spell at the top resets it.
	wait, lastWait int
}

var pauses = [...]time.Duration{0, 4 * time.Millisecond, 8 * time.Millisecond, 16 * time.Millisecond}

const (
	narrowWindow = 64 << 10
	// nearby is the round trip up to which the narrow window still carries more than a server can send.
	nearby = 250 * time.Microsecond
	// flood, in bytes a second, is the rate from which throughput matters more than a few milliseconds.
	flood  = 4 << 20
	period = 40 * time.Millisecond
)

func (p *pacer) pause(now time.Time) time.Duration {
	elapsed := now.Sub(p.since)
	if elapsed < period {
		return pauses[p.step]
	}
	rate := float64(p.received) / elapsed.Seconds()
	p.since, p.received, p.rates[p.step] = now, 0, rate
	switch {
	case p.step > 0 && rate < 0.8*p.rates[p.step-1]:
		p.lastWait = min(2*p.lastWait+1, 63)
		p.step, p.wait = p.step-1, p.lastWait
	case rate < flood:
		p.step = 0
	case p.wait > 0:
		p.wait--
	case p.step < len(pauses)-1:
		p.step++
	default:
		p.lastWait = 0
	}
	return pauses[p.step]
}

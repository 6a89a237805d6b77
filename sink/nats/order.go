package nats

// mostKeys is more than a crash leaves to be replayed.
const mostKeys = 1 << 18

// order finds a repeat that the server has dropped although it is needed. If the duplicate window ends between two
// changes of a key, a replay stores the older again and not the newer, and so would leave the key with a stale value.
type order struct {
	// latest has each key's greatest sequence number, until the replay is surely over.
	latest map[uint64]uint64
	// wide and all are the greatest of the wide messages, and of all.
	wide, all uint64
}

// note takes the acks of each key in turn. It returns the sequence number that the record must be stored after, or 0.
func (o *order) note(r *record, a ack) (after uint64) {
	if o.latest == nil || r.wide && r.Row == 0 { // a replay has watermarks and heartbeats of its own
		return 0
	}
	if a.duplicate {
		if after = max(o.latest[r.key], o.wide); r.wide {
			after = o.all
		}
		if a.seq < after {
			return after
		}
	}
	if o.latest[r.key], o.all = a.seq, max(o.all, a.seq); r.wide {
		o.wide = a.seq
	}
	if len(o.latest) > mostKeys {
		o.latest = nil
	}
	return 0
}

package postgres

import (
	"sync/atomic"
	"time"
)

// dozer spares a feed with nothing to deliver a wake-up for each of the server's commits, which all bring a keepalive.
type dozer struct {
	stirred atomic.Bool
	// quietSince belongs to the goroutine that reads the log.
	quietSince time.Time
}

const dozeAfter, dozeFor = time.Second, 20 * time.Millisecond

// stir says that there is work. It may be called from any goroutine.
func (d *dozer) stir() {
	if !d.stirred.Load() {
		d.stirred.Store(true)
	}
}

// isDrowsy reports whether there has been no work for a while.
func (d *dozer) isDrowsy() bool {
	now := time.Now()
	if d.stirred.Swap(false) || d.quietSince.IsZero() {
		d.quietSince = now
	}
	return now.Sub(d.quietSince) > dozeAfter
}

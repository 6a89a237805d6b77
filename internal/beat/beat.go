// Package beat times the polls that each feed repeats, so that many feeds in one process cost little while they are idle.
package beat

import (
	"sync/atomic"
	"time"
)

// Next fires at the next multiple of the interval on the clock. Waking a process costs more than most polls, so they all wake together.
func Next(interval time.Duration) <-chan time.Time {
	return time.After(interval - time.Duration(time.Now().UnixNano())%interval)
}

// Crowd counts those who repeat one poll that is not urgent.
type Crowd struct{ members atomic.Int64 }

// Join adds one, until leave is called.
func (c *Crowd) Join() (leave func()) {
	c.members.Add(1)
	return func() { c.members.Add(-1) }
}

// Stretch adds one more interval for every 16 members, up to 8 in all.
func (c *Crowd) Stretch(interval time.Duration) time.Duration {
	return interval * time.Duration(min(1+c.members.Load()/16, 8))
}

// Next fires at the next multiple of the stretched interval.
func (c *Crowd) Next(interval time.Duration) <-chan time.Time { return Next(c.Stretch(interval)) }

// Package bell wakes one goroutine that waits for something to change.
package bell

// Bell is received from by the one who waits, who then looks again at what it is waiting for.
type Bell chan struct{}

// New returns one that has not been rung.
func New() Bell { return make(Bell, 1) }

// Ring never blocks. Rings that nobody has heard yet count as one.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

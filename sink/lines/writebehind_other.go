//go:build !linux

package lines

import "os"

// writeBehind needs calls that only Linux has.
type writeBehind struct {
	file    *os.File
	started int64
}

func (*writeBehind) advance(int64) {}

package main

import "fmt"

// breach is a way in which Tailrace can break its word.
type breach string

const (
	lost        breach = "lost"
	repeated    breach = "repeated"
	invented    breach = "invented"
	outOfOrder  breach = "out of order"
	wrongValue  breach = "wrong value"
	brokenChain breach = "wrong before image"
	brokenMark  breach = "broken watermark"
	tornCommit  breach = "part of a transaction"
	damaged     breach = "damaged"
	stopped     breach = "stopped"
	stuck       breach = "stuck"
	twoAtOnce   breach = "not fenced"
)

// violation is a failure of Tailrace's. Any other error is one of the test's, or of a server's.
type violation struct {
	breach breach
	detail string
}

func (v *violation) Error() string { return string(v.breach) + ": " + v.detail }

func violatef(b breach, format string, arguments ...any) error {
	return &violation{b, fmt.Sprintf(format, arguments...)}
}

package main

import (
	"log/slog"
	"os"
	"regexp"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
)

var likeAFile = regexp.MustCompile(`(?i)^[^=:]*\.(ya?ml|json|properties)$`)

// AfterApply is kong's hook. It reads the feed's file, and lays the flags over it.
func (f *feedFlags) AfterApply(ctx *kong.Context) error {
	if err := f.shiftOperand(ctx.Selected()); err != nil {
		return err
	}
	d := definition.Feed(*f)
	if _, err := os.Stat(f.File); f.File != "" && err != nil && !likeAFile.MatchString(f.File) { // it may be a password
		return change.Configf("unexpected argument, which names no file: give a feed's FILE, or put a flag such as --from before it: see tailrace --help")
	}
	if f.File != "" {
		file, err := definition.ReadFile(f.File, definition.Local)
		if err != nil {
			return err
		}
		d = file.Override(d)
	}
	*f = feedFlags(d)
	if ctx.Selected().Name == "import" {
		return nil
	}
	for _, note := range d.Notes {
		slog.Info(note)
	}
	// The verbs themselves look at these.
	resolved, err := resolveFeed(d, definition.Local)
	if err == nil {
		f.Name, f.Format = resolved.Name, resolved.Format
		if f.To == "" {
			f.To = resolved.To
		}
	}
	return err
}

// shiftOperand gives the first argument to a verb that has arguments of its own, as in `recopy --from URL TABLE`, unless
// it is the feed's file. Such a verb needs an argument, or takes a list of them.
func (f *feedFlags) shiftOperand(verb *kong.Node) error {
	if len(verb.Positional) < 2 {
		return nil
	}
	operand := verb.Positional[1]
	list, isList := operand.Target.Addr().Interface().(*[]string)
	if info, err := os.Stat(f.File); f.File != "" && f.From != "" && (err != nil || info.IsDir()) {
		if isList {
			*list, f.File = slices.Insert(*list, 0, f.File), ""
		} else if operand.Target.IsZero() {
			operand.Target.SetString(f.File)
			f.File = ""
		}
	}
	if !isList && operand.Target.IsZero() {
		return change.Configf(`expected "<%s>" after the feed's FILE or its flags: see tailrace %s --help`, operand.Name, verb.Name)
	}
	return nil
}

// resolve replaces the references, for a verb that builds no feed.
func (f *feedFlags) resolve() error {
	resolved, err := resolveFeed(definition.Feed(*f), definition.Local)
	if err == nil {
		*f = *resolved
	}
	return err
}

// Package definition is a feed as users write it down: as flags, as YAML, or as a Debezium connector's configuration.
package definition

import (
	"cmp"
	"slices"
	"strings"
)

// Feed has a field for each flag of `tailrace run`, which is also a key of a feed's YAML. What is not given is empty.
// Its values may hold references, such as ${env:PASSWORD}, until Resolve.
type Feed struct {
	// File is where the feed was read from, if anywhere.
	File   string   `arg:"" optional:"" help:"A feed's YAML, or a Debezium connector's .json or .properties. Flags override it."`
	From   string   `placeholder:"URL" help:"${sources}."`
	To     string   `placeholder:"URL" help:"${sinks}. Default: -, which is standard output."`
	Name   string   `placeholder:"NAME" help:"Names the slot, the state and the topic prefix. Without one the run leaves nothing behind."`
	Tables []string `sep:"none" placeholder:"GLOBS" help:"Such as 'public.*,!public.tmp_*'. Default: all tables of the URL's database."`
	Format string   `placeholder:"NAME" help:"${formats}. Default: json."`
	// With holds KEY=VALUE options, in order.
	With  []string `sep:"none" placeholder:"KEY=VALUE" help:"An option. May be repeated."`
	Start string   `placeholder:"WHERE" help:"Where a feed's first run begins: snapshot (the default), now, earliest, a time such as -2h, or a position. Later runs resume."`
	Until string   `placeholder:"WHERE" help:"Where to exit: caught-up, a time or a position."`
	State string   `placeholder:"DIR" help:"Where the checkpoint lives when the sink cannot hold it. Default: the user's state folder."`

	// Origins is nil unless the feed was a connector. It has the property that each option, by its key, was made of.
	Origins map[string]string `kong:"-"`
	// Notes are what the reader of the file should be told once.
	Notes []string `kong:"-"`
}

// Override returns the feed with what over gives in place of its own. The options of over come after the feed's, so
// one that takes a single value replaces it, and one that takes a list adds to it.
func (f Feed) Override(over Feed) Feed {
	f.From, f.To, f.Name, f.Format = cmp.Or(over.From, f.From), cmp.Or(over.To, f.To), cmp.Or(over.Name, f.Name), cmp.Or(over.Format, f.Format)
	f.Start, f.Until, f.State = cmp.Or(over.Start, f.Start), cmp.Or(over.Until, f.Until), cmp.Or(over.State, f.State)
	if len(over.Tables) > 0 {
		f.Tables = over.Tables
	}
	f.With = slices.Concat(f.With, over.With)
	return f
}

// CutOption splits KEY=VALUE. It allows for a salt, which is part of its key and may hold an equals sign.
func CutOption(pair string) (key, value string, hasValue bool) {
	key, value, hasValue = strings.Cut(pair, "=")
	if last := strings.LastIndex(pair, "="); hasValue && strings.Contains(key, ".salt.") {
		return pair[:last], pair[last+1:], true
	}
	return key, value, hasValue
}

package main

import (
	"cmp"
	"embed"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// The scripts know no verb or flag. They ask completeCommand, which reads the parser's own model.
//
//go:embed completions
var completions embed.FS

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCommand) Run() error {
	script, err := completions.ReadFile("completions/tailrace." + c.Shell)
	if err == nil {
		_, err = os.Stdout.Write(script)
	}
	return err
}

// completeCommand prints what the last word could become: a line each, with a tab before its description.
// Where it prints nothing, the shell offers files.
type completeCommand struct {
	Words []string `arg:""`
}

func (c *completeCommand) Run(line *kong.Context) error {
	for _, s := range suggestions(line.Model.Node, c.Words[:len(c.Words)-1], c.Words[len(c.Words)-1]) {
		if _, err := fmt.Printf("%s\t%s\n", s.word, s.help); err != nil {
			return err
		}
	}
	return nil
}

type suggestion struct{ word, help string }

func suggestions(root *kong.Node, before []string, begun string) (found []suggestion) {
	offer := func(word, help string) {
		if s := (suggestion{word, help}); strings.HasPrefix(word, begun) && !slices.Contains(found, s) {
			found = append(found, s)
		}
	}
	verb := root
	for _, child := range root.Children {
		if len(before) > 0 && child.Name == before[0] {
			verb = child
		}
	}
	flags := slices.Concat(verb.AllFlags(true)...)
	takesValue := func(word string) bool {
		return slices.ContainsFunc(flags, func(f *kong.Flag) bool { return "--"+f.Name == word && !f.IsBool() })
	}
	switch flag, _, isJoined := strings.Cut(begun, "="); {
	case len(before) > 0 && takesValue(before[len(before)-1]):
		for _, value := range flagValues(before[len(before)-1], begun, before) {
			offer(value, "")
		}
	case isJoined && takesValue(flag):
		for _, value := range flagValues(flag, begun[len(flag)+1:], before) {
			offer(flag+"="+value, "")
		}
	case strings.HasPrefix(begun, "-"):
		for _, f := range flags {
			offer("--"+f.Name, f.Help)
		}
	case len(before) == 0:
		for _, child := range root.Leaves(true) {
			offer(child.Name, child.Help)
		}
	}
	return found
}

func flagValues(flag, begun string, before []string) (values []string) {
	switch flag {
	case "--format":
		for _, f := range formats {
			values = append(values, f.name)
		}
	case "--start":
		return []string{"snapshot", "now", earliest}
	case "--until":
		return []string{caughtUp}
	case "--with":
		return optionValues(chosenFormat(before), begun)
	}
	return values
}

var (
	formatFlag = regexp.MustCompile(`--format[ =](\w+)`)
	// literalChoices matches an option's form if that lists the words that it takes.
	literalChoices = regexp.MustCompile(`^[\w-]+(\|[\w-]+)+$`)
)

// chosenFormat returns "" if the line names none, since a feed's file or a later flag may.
func chosenFormat(words []string) string {
	if match := formatFlag.FindStringSubmatch(strings.Join(words, " ")); match != nil {
		return match[1]
	}
	return ""
}

// optionValues returns the keys of --with or, once one is whole, its choices.
func optionValues(format, begun string) (values []string) {
	key, _, hasKey := strings.Cut(begun, "=")
	for _, f := range formats {
		if f.name != cmp.Or(format, f.name) {
			continue
		}
		for _, o := range f.allOptions() {
			if !hasKey {
				values = append(values, o.key+"=")
			} else if o.key == key && literalChoices.MatchString(o.value.form) {
				for choice := range strings.SplitSeq(o.value.form, "|") {
					values = append(values, key+"="+choice)
				}
			}
		}
	}
	return values
}

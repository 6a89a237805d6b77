package main

import (
	"slices"
	"strings"
	"testing"
)

func suggested(t *testing.T, line string) (words []string) {
	typed := strings.Split(line, " ")
	for _, s := range suggestions(newParser(t.Context()).Model.Node, typed[:len(typed)-1], typed[len(typed)-1]) {
		words = append(words, s.word)
	}
	return words
}

func TestCompletionNamesEveryVerbAndFlag(t *testing.T) {
	for _, verb := range newParser(t.Context()).Model.Children {
		if slices.Contains(suggested(t, ""), verb.Name) == verb.Hidden {
			t.Errorf("%s is hidden: %t, and the verbs are %q", verb.Name, verb.Hidden, suggested(t, ""))
		}
		flags := suggested(t, verb.Name+" -")
		for _, flag := range verb.Flags {
			if slices.Contains(flags, "--"+flag.Name) == flag.Hidden {
				t.Errorf("--%s is hidden: %t, and %s completes to %q", flag.Name, flag.Hidden, verb.Name, flags)
			}
		}
	}
}

func TestCompletionOfValues(t *testing.T) {
	for line, want := range map[string]string{
		"--v":                                  "--version",
		"run --format c":                       "canal cockroach cloudevents",
		"run --format=d":                       "--format=debezium",
		"run --until ":                         "caught-up",
		"run --start -":                        "",
		"run --with snapshot.mod":              "snapshot.mode=",
		"run --with lines=":                    "lines=values lines=records",
		"run --with=lines=r":                   "--with=lines=records",
		"run --with timeout=":                  "",
		"run --with enable-tidb":               "enable-tidb-extension=",
		"run --format json --with enable-tidb": "",
		"check --json --fr":                    "--from",
		"run ":                                 "",
		"serve --state ":                       "",
		"nonsense ":                            "",
	} {
		if got := strings.Join(suggested(t, line), " "); got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}

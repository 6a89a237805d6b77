package definition

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// Resolver reads what references stand for. Its owner can confine them by refusing some.
type Resolver struct {
	// Env returns a variable, and whether it is set.
	Env      func(name string) (value string, isSet bool, err error)
	ReadFile func(path string) ([]byte, error)
}

// Local reads any variable and file that the process can.
var Local = Resolver{
	Env: func(name string) (string, bool, error) {
		value, isSet := os.LookupEnv(name)
		return value, isSet, nil
	},
	ReadFile: ReadLimited,
}

// reference matches ${env:NAME}, ${env:NAME:-DEFAULT}, ${file:PATH:KEY} and ${dir:FOLDER:FILE}.
var reference = regexp.MustCompile(`\$\{(env|file|dir|directory):([^}]*)\}`)

// Resolve returns the feed with each reference replaced by what it stands for now.
func (f Feed) Resolve(r Resolver) (_ Feed, err error) {
	f.Tables, f.With = slices.Clone(f.Tables), slices.Clone(f.With)
	resolve := func(text *string, escape func(before, after, value string) string) {
		if err == nil {
			*text, err = r.expand(*text, escape)
		}
	}
	resolve(&f.From, escapeInURL)
	resolve(&f.To, escapeInURL)
	for _, text := range []*string{&f.Name, &f.Format, &f.Start, &f.Until, &f.State} {
		resolve(text, nil)
	}
	for i := range f.Tables {
		resolve(&f.Tables[i], nil)
	}
	for i := range f.With {
		resolve(&f.With[i], nil)
	}
	return f, err
}

// expand does not look for references in what one stands for.
func (r Resolver) expand(text string, escape func(before, after, value string) string) (string, error) {
	var out strings.Builder
	var done int
	for _, at := range reference.FindAllStringSubmatchIndex(text, -1) {
		value, err := r.lookUp(text[at[2]:at[3]], text[at[4]:at[5]])
		if err != nil {
			shown, _, _ := strings.Cut(text[at[0]:at[1]-1], ":-")
			return "", change.Configf("%s}: %w", shown, err)
		}
		if escape != nil {
			value = escape(reference.ReplaceAllString(text[:at[0]], "x"), reference.ReplaceAllString(text[at[1]:], "x"), value)
		}
		out.WriteString(text[done:at[0]] + value)
		done = at[1]
	}
	return out.String() + text[done:], nil
}

func (r Resolver) lookUp(provider, name string) (string, error) {
	if provider == "env" {
		name, fallback, hasFallback := strings.Cut(name, ":-")
		switch value, isSet, err := r.Env(name); {
		case err != nil || isSet:
			return value, err
		case hasFallback:
			return fallback, nil
		}
		return "", fmt.Errorf("the variable %s is not set: set it", name)
	}
	path, key, hasKey := strings.Cut(name, ":")
	if provider != "file" {
		path, hasKey = filepath.Join(path, key), false
	}
	content, err := r.ReadFile(path)
	if err != nil || !hasKey {
		return strings.TrimRight(DecodeText(content), "\r\n"), err
	}
	properties, err := parseProperties(DecodeText(content))
	if err != nil { // which could quote a secret
		return "", fmt.Errorf("%s is not a properties file: write a KEY=VALUE on each line", path)
	}
	value, has := properties[key]
	if !has {
		return "", fmt.Errorf("%s has no property %s: add it", path, key)
	}
	return value, nil
}

// escapeInURL keeps a value within its part of a URL. One that gives the hosts, or the whole URL, is taken as it is.
func escapeInURL(before, after, value string) string {
	_, rest, hasScheme := strings.Cut(before, "://")
	if authority, _, _ := strings.Cut(after, "/"); !hasScheme || !strings.ContainsAny(rest, "/?") && !strings.Contains(authority, "@") {
		return value
	}
	escaped := escape(value)
	if strings.Contains(rest, "/") && !strings.Contains(rest, "?") {
		return strings.ReplaceAll(escaped, "%2F", "/")
	}
	return escaped
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// escapeAroundReferences makes text fit for any part of a URL, and leaves its references for Resolve.
func escapeAroundReferences(text string) string {
	var out strings.Builder
	var done int
	for _, at := range reference.FindAllStringIndex(text, -1) {
		out.WriteString(escape(text[done:at[0]]) + text[at[0]:at[1]])
		done = at[1]
	}
	return out.String() + escape(text[done:])
}

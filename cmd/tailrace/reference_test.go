package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"github.com/tailrace-cdc/tailrace/format/connect"
)

var update = flag.Bool("update", false, "rewrite docs/reference.md")

const referencePath = "../../docs/reference.md"

func TestTheReferenceIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Reference\n\n<!-- Generated from cmd/tailrace by: go test ./cmd/tailrace -run Reference -update -->\n\n" +
		"Every verb, flag and option. [Feeds](feeds.md) explains names, tables and files, and [Operating](operating.md#running) signals and exit codes.\n")
	writeVerbs(&page, newParser(t.Context()).Model)
	writeOptions(&page)
	if *update {
		if err := os.WriteFile(referencePath, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if written, err := os.ReadFile(referencePath); err != nil || string(written) != page.String() {
		t.Errorf("docs/reference.md is stale (%v): run go test ./cmd/tailrace -run Reference -update", err)
	}
}

func TestEveryOptionIsDescribedAndTakesItsDefault(t *testing.T) {
	for _, o := range everyOption() {
		if !strings.HasSuffix(o.meaning, ".") {
			t.Errorf("%s has the meaning %q", o.key, o.meaning)
		}
		for name := range strings.FieldsSeq(o.only) {
			if endNames[name] == "" {
				t.Errorf("%s applies to %s, which endNames lacks", o.key, name)
			}
		}
		usual, isLiteral := strings.CutPrefix(o.value.usual, "`")
		if usual, _, _ = strings.Cut(usual, "`"); isLiteral && !strings.HasPrefix(usual, "$") {
			if err := o.value.set(usual); err != nil {
				t.Errorf("%s refuses its default, %s: %v", o.key, usual, err)
			}
		}
	}
}

func writeRow(page *strings.Builder, cells ...string) {
	for _, cell := range cells {
		page.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	page.WriteString("|\n")
}

func writeHead(page *strings.Builder, cells ...string) {
	page.WriteString("\n")
	writeRow(page, cells...)
	writeRow(page, slices.Repeat([]string{"---"}, len(cells))...)
}

// literal finds the flags, URLs and globs in a line of --help.
var literal = regexp.MustCompile(`--[a-z-]+(?: \w+=\w+)?|\b[a-z3]+:(?:[^\s,]*[^\s,.])|'[^' ]*\*[^']*'`)

func inMarkdown(help string) string { return literal.ReplaceAllString(help, "`$0`") }

type parameter struct{ form, help string }

func parametersOf(verb *kong.Node) []parameter {
	var list []parameter
	for _, operand := range verb.Positional {
		list = append(list, parameter{strings.ToUpper(operand.Name), operand.Help})
	}
	for _, f := range verb.Flags {
		switch {
		case f.Hidden:
		case f.IsBool():
			list = append(list, parameter{"--" + f.Name, f.Help})
		default:
			list = append(list, parameter{"--" + f.Name + " " + f.FormatPlaceHolder(), f.Help})
		}
	}
	return list
}

func writeParameters(page *strings.Builder, list []parameter) {
	if len(list) > 0 {
		writeHead(page, "Argument", "Meaning")
	}
	for _, p := range list {
		writeRow(page, "`"+p.form+"`", inMarkdown(p.help))
	}
}

func writeVerbs(page *strings.Builder, program *kong.Application) {
	ofFeeds := parametersOf(program.Children[slices.IndexFunc(program.Children, func(verb *kong.Node) bool { return verb.Name == "run" })])
	page.WriteString("\n## Flags\n\nThese describe a feed. `FEED` below stands for them.\n")
	writeParameters(page, ofFeeds)
	page.WriteString("\n## Verbs\n\nBesides these, `tailrace completion bash|zsh|fish` prints [a shell's completions](install.md#completions).\n")
	writeParameters(page, parametersOf(program.Node))
	for _, verb := range program.Children {
		if verb.Hidden {
			continue
		}
		usage, own := "tailrace "+verb.Name, parametersOf(verb)
		if slices.Contains(own, ofFeeds[0]) {
			usage, own = usage+" FEED", slices.DeleteFunc(own, func(p parameter) bool { return slices.Contains(ofFeeds, p) })
		}
		fmt.Fprintf(page, "\n### %s\n\n`%s`: %s\n", verb.Name, usage, inMarkdown(strings.TrimSpace(verb.Help+" "+verb.Detail)))
		writeParameters(page, own)
	}
}

// section is a part of the reference. An option is in the first that has it.
type section struct {
	title, page string
	options     []option
}

func sections() []section {
	s := newSettings(formats[0], "")
	ofFormat := func(name string) []option {
		f, _ := findFormat(name)
		return newSettings(f, "").format.options
	}
	var inAvro []option
	for _, o := range everyOption() {
		if strings.HasPrefix(o.key, "avro") || strings.Contains(o.meaning, "`schema.registry.url`") {
			inAvro = append(inAvro, o.option)
		}
	}
	return []section{
		{"PostgreSQL", "postgres.md", s.sources["postgres"].options},
		{"MySQL and MariaDB", "mysql.md", s.sources["mysql"].options},
		{"Kafka as a source", "kafka-source.md", s.sources[kafkaSource].options},
		{"Tables", "debezium.md#tables", s.listOptions()},
		{"Copies", "copy.md", s.copyOptions()},
		{"The past", "history.md", s.historyOptions()},
		{"Taking over", "takeover.md", s.takeoverOptions()},
		{"Filtering", "filtering.md", s.filterOptions()},
		{"Columns", "columns.md", s.columnOptions()},
		{"Routing", "routing.md", routeOptions(s.format.routes)},
		{"Values", "types.md", valueOptions(new(connect.Modes))},
		{"`json` and `debezium`", "formats/debezium.md", ofFormat("json")},
		{"Avro", "formats/avro.md", append(new(envelopeEncodings).options(), inAvro...)},
		{"`cloudevents`", "formats/cloudevents.md", ofFormat("cloudevents")},
		{"`ticdc` and `canal`", "formats/ticdc.md", append(ofFormat("ticdc"), ofFormat("canal")...)},
		{"`cockroach`", "formats/cockroach.md", ofFormat("cockroach")},
		{"`sql`", "formats/sql.md", ofFormat("sql")},
		{"The outbox", "formats/outbox.md", s.outboxOptions()},
		{"Kafka", "sinks.md#kafka", slices.Concat(s.sinks["kafka"].options, s.topicOptions(), s.claimOptions())},
		{"Databases", "sinks/database.md", s.sinks["database"].options},
		{"Buckets", "sinks/bucket.md", s.sinks["bucket"].options},
		{"Webhooks", "sinks/webhook.md", s.sinks["webhook"].options},
		{"NATS", "sinks/nats.md", s.sinks["nats"].options},
		{"Incidents", "incidents.md", s.incidentOptions()},
	}
}

func writeOptions(page *strings.Builder) {
	page.WriteString("\n## Options\n\nEach is given as `--with KEY=VALUE`, and a key alone means `KEY=true`. Capitals in a key are yours to fill in, and `$NAME` is a variable.\n" +
		"An unknown option, or one for another source, sink or format, is an error.\n")
	parts, general := sections(), everyOption()
	var rest strings.Builder
	var contents []string
	for _, part := range parts {
		has := func(o listedOption) bool { return slices.ContainsFunc(part.options, o.sameAs) }
		contents = append(contents, fmt.Sprintf("[%s](#%s)", part.title, anchorOf(part.title)))
		fmt.Fprintf(&rest, "\n### %s\n\nSee [the manual](%s).\n", part.title, part.page)
		writeOptionTable(&rest, slices.DeleteFunc(slices.Clone(general), func(o listedOption) bool { return !has(o) }))
		general = slices.DeleteFunc(general, has)
	}
	page.WriteString("\n" + strings.Join(contents, " · ") + "\n")
	writeOptionTable(page, general)
	page.WriteString(rest.String() + "\n### Archives\n\nFor [`tailrace archive`](history.md#archives), besides `timeout`.\n")
	retention := retentionOption(new(time.Duration))
	writeOptionTable(page, []listedOption{{retention, formats, []string{retention.value.usual}}})
}

// writeOptionTable says once where the options apply, if that is the same for all.
func writeOptionTable(page *strings.Builder, options []listedOption) {
	head := []string{"Key", "Values", "Default", "Meaning", "Only"}
	if shared := options[0].applies(); !slices.ContainsFunc(options, func(o listedOption) bool { return o.applies() != shared }) {
		if head = head[:4]; shared != "" {
			page.WriteString("Only: " + shared + ".\n")
		}
	}
	writeHead(page, head...)
	for _, o := range options {
		values, limits, _ := strings.Cut(o.value.form, " (")
		if !strings.Contains(values, ":") || strings.HasSuffix(values, "BYTES") {
			values = strings.ReplaceAll(values, "|", "`, `")
		}
		values = strings.TrimSuffix("`"+values+"`, "+strings.TrimSuffix(limits, ")"), ", ")
		writeRow(page, []string{"`" + o.key + "`", values, o.usual(), o.meaning, o.applies()}[:len(head)]...)
	}
}

var punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)

// anchorOf follows GitHub's rule.
func anchorOf(title string) string {
	return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
}

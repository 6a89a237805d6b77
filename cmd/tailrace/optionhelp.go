package main

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// listedOption is an option, with the formats that take it.
type listedOption struct {
	option
	takers []format
	// defaults has the option's default in each of those.
	defaults []string
}

func (o option) sameAs(other option) bool {
	return o.key == other.key && o.only == other.only && o.meaning == other.meaning
}

// everyOption returns each option of any feed once.
func everyOption() []listedOption {
	var list []listedOption
	for _, f := range formats {
		for _, o := range f.allOptions() {
			i := slices.IndexFunc(list, func(l listedOption) bool { return l.sameAs(o) })
			if i < 0 {
				i, list = len(list), append(list, listedOption{option: o})
			}
			list[i].takers, list[i].defaults = append(list[i].takers, f), append(list[i].defaults, o.value.usual)
		}
	}
	return list
}

// usual gives the default, for each format if they differ.
func (o listedOption) usual() string {
	if len(slices.Compact(slices.Clone(o.defaults))) == 1 {
		return o.defaults[0]
	}
	var each []string
	for i, f := range o.takers {
		each = append(each, o.defaults[i]+" for `"+f.name+"`")
	}
	return strings.Join(each, "; ")
}

// endNames has the words for each kind of source and sink.
var endNames = map[string]string{
	"postgres": "PostgreSQL", "mysql": "MySQL", kafkaSource: "Kafka", "-": "standard output", "file": "a file",
	"kafka": "Kafka", "database": "a database", "bucket": "a bucket", "webhook": "a webhook", "nats": "NATS",
}

// applies says which feeds take the option, or is "" if all do.
func (o listedOption) applies() string {
	var limits []string
	if len(o.takers) < len(formats) {
		var names []string
		for _, f := range o.takers {
			names = append(names, "`"+f.name+"`")
		}
		limits = append(limits, strings.Join(names, ", "))
	}
	var ends []string
	for name := range strings.FieldsSeq(o.only) {
		ends = append(ends, endNames[name])
	}
	if ends != nil {
		direction := "to "
		if slices.ContainsFunc(sources, func(kind end[change.Source]) bool { return slices.Contains(strings.Fields(o.only), kind.name) }) {
			direction = "from "
		}
		limits = append(limits, direction+listChoices(ends))
	}
	return strings.Join(limits, "; ")
}

func optionsHelp() string {
	var help strings.Builder
	help.WriteString("Options for --with:\n")
	for _, o := range everyOption() {
		help.WriteString("\n    " + o.key + "=" + o.value.form)
		if applies := o.applies(); applies != "" {
			help.WriteString("  (" + applies + ")")
		}
		help.WriteString("\n        " + o.meaning)
		if usual := o.usual(); usual != "" {
			help.WriteString(" Default: " + usual + ".")
		}
	}
	return strings.ReplaceAll(help.String(), "`", "")
}

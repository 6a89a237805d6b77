package route

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"

	"github.com/tailrace-cdc/tailrace/change"
)

const maxTopicName = 249

// Template is a topic's name, in which {name}, {database}, {schema} and {table} stand for those of a feed and a table.
type Template string

var validTemplate = regexp.MustCompile(`^([A-Za-z0-9._-]|\{(name|database|schema|table)\})+$`)

// ParseTemplate checks a user's template.
func ParseTemplate(text string) (Template, error) {
	if !validTemplate.MatchString(text) || len(text) > maxTopicName {
		return "", fmt.Errorf("%q is no topic: use up to %d letters, digits, dots, hyphens and underscores, with {name}, {database}, {schema} and {table}",
			text, maxTopicName)
	}
	return Template(text), nil
}

// expand returns a table's topic, and the source of it: the same text with the table's names whole and set apart.
func (r *Router) expand(template Template, table change.TableName) (string, string) {
	escape := r.config.Escape
	if escape == nil {
		escape = underscore
	}
	topic, source := make([]byte, 0, 128), make([]byte, 0, 128)
	for rest := string(template); rest != ""; {
		var literal, blank string
		literal, rest, _ = strings.Cut(rest, "{")
		blank, rest, _ = strings.Cut(rest, "}")
		name := table.Schema
		switch {
		case blank == "name":
			literal += r.feed
			fallthrough
		case blank == "":
			topic, source = append(topic, literal...), append(source, literal...)
			continue
		case blank == "table":
			name = table.Name
		case blank == "database" && r.server.Kind == change.Postgres:
			name = r.server.Database
		}
		topic = append(append(topic, literal...), escape(name)...)
		source = append(append(append(append(source, literal...), 0), name...), 0)
	}
	if template == r.config.Unshared {
		source = append(source, table.Schema...)
	}
	return Legal(string(topic)), string(source)
}

// Legal makes any text but "" a topic's name. It cuts it to Kafka's limit, and puts _ for each character that Kafka
// does not allow; as in Java, one past U+FFFF counts twice.
func Legal(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("_", len(name))
	}
	return underscore(name)
}

func underscore(name string) string {
	if strings.ContainsFunc(name, isIllegal) {
		legal := make([]byte, 0, len(name))
		for _, c := range name {
			if isIllegal(c) {
				legal = append(legal, "__"[:utf16.RuneLen(c)]...)
			} else {
				legal = append(legal, byte(c))
			}
		}
		name = string(legal)
	}
	return name[:min(len(name), maxTopicName)]
}

func isIllegal(c rune) bool {
	return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '.' && c != '-' && c != '_'
}

// CheckTopic refuses a name that Kafka would. Its error follows the words "It gives".
func CheckTopic(name string) error {
	if name == "" || Legal(name) != name {
		return fmt.Errorf("the topic %.80q, and Kafka takes only up to %d letters, digits, dots, hyphens and underscores", name, maxTopicName)
	}
	return nil
}

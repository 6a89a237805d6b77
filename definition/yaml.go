package definition

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tailrace-cdc/tailrace/internal/suggest"
)

// fileVersion is the format of a feed's YAML, which a file may state.
const fileVersion = "1"

// yamlKeys are in the order that they are written.
var yamlKeys = []string{"version", "name", "from", "to", "tables", "format", "start", "until", "state", "with"}

// Texts returns the fields that hold one text each, by the names of their flags.
func (f *Feed) Texts() map[string]*string {
	return map[string]*string{"name": &f.Name, "from": &f.From, "to": &f.To, "format": &f.Format, "start": &f.Start, "until": &f.Until, "state": &f.State}
}

// A dash alone would begin a list.
var toStandardOutput = regexp.MustCompile(`(?m)^(to:[ \t]+)-([ \t]*(#.*)?)$`)

func decodeYAML(text string) (f Feed, _ map[string]string, err error) {
	var document yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(toStandardOutput.ReplaceAllString(text, `$1"-"$2`)))
	if err := decoder.Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		return f, nil, fmt.Errorf("%w: indent with spaces, and quote a value that begins with * or ! or holds a colon and a space", err)
	}
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
		return f, nil, errors.New("it is not a feed: write a KEY: VALUE on each line, beginning with from: URL")
	}
	if next := new(yaml.Node); !errors.Is(decoder.Decode(next), io.EOF) && (len(next.Content) == 0 || next.Content[0].Tag != "!!null") {
		return f, nil, errors.New("it has more than one document: keep one feed in a file")
	}
	err = eachPair(document.Content[0], func(key string, value *yaml.Node) (err error) {
		switch target := f.Texts()[key]; {
		case target != nil:
			*target, err = scalar(value)
		case key == "version":
			if value.Value != fileVersion {
				err = fmt.Errorf("this Tailrace reads version %s: upgrade it", fileVersion)
			}
		case key == "tables":
			f.Tables, err = scalars(value)
		case key == "with":
			f.With, err = decodeOptions(value)
		default:
			err = fmt.Errorf("a feed has no such key: did you mean %s? An option goes under with", suggest.Nearest(key, yamlKeys))
		}
		return err
	})
	return f, nil, err
}

func eachPair(mapping *yaml.Node, visit func(key string, value *yaml.Node) error) error {
	seen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, err := pair[0], errors.New("it is given twice: keep one, with a list if it has several values")
		if !seen[key.Value] {
			seen[key.Value], err = true, visit(key.Value, pair[1])
		}
		if _, placed := errors.AsType[lineError](err); placed {
			return err
		} else if err != nil {
			return lineError{fmt.Errorf("line %d: %s: %w", key.Line, shown(key.Value), err)}
		}
	}
	return nil
}

// lineError says its own line.
type lineError struct{ error }

func decodeOptions(node *yaml.Node) (with []string, err error) {
	defer func() {
		if len(with) > maxProperties {
			err = fmt.Errorf("it has more than %d options: remove some, or put a list's items in one string", maxProperties)
		}
	}()
	if node.Kind != yaml.MappingNode {
		return scalars(node)
	}
	err = eachPair(node, func(key string, value *yaml.Node) error {
		if value.Tag == "!!null" && value.Value == "" {
			with = append(with, key)
			return nil
		}
		values, err := scalars(value)
		for _, value := range values {
			with = append(with, key+"="+value)
		}
		return err
	})
	return with, err
}

// scalar returns a value as it was typed, so that 010, 1e3 and no stay what they are.
func scalar(node *yaml.Node) (string, error) {
	switch {
	case node.Kind != yaml.ScalarNode:
		return "", errors.New("it takes one value: put that in quotes if it begins with a bracket, a brace or *")
	case node.Style&yaml.TaggedStyle != 0:
		return "", errors.New("YAML takes a value that begins with ! for a tag: put it in quotes")
	}
	return node.Value, nil
}

func scalars(node *yaml.Node) (values []string, err error) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	for _, item := range items {
		value, err := scalar(item)
		if err != nil {
			return nil, err
		} else if value != "" || item.Tag != "!!null" {
			values = append(values, value)
		}
	}
	return values, nil
}

// YAML returns the feed as a file that Parse reads back. Its notes are comments.
func (f Feed) YAML() []byte {
	text := func(value string) *yaml.Node {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value, Style: styleOf(value)}
	}
	root, options := &yaml.Node{Kind: yaml.MappingNode}, &yaml.Node{Kind: yaml.MappingNode}
	for _, pair := range f.With {
		key, value, hasValue := CutOption(pair)
		if !hasValue {
			value = "true"
		}
		put(options, text(key), text(value))
	}
	for _, key := range yamlKeys {
		switch target := f.Texts()[key]; {
		case key == "version":
			put(root, text(key), text(fileVersion))
		case target != nil && *target != "":
			put(root, text(key), text(*target))
		case key == "with" && f.With != nil:
			put(root, text(key), options)
		case key == "tables":
			for _, globs := range f.Tables {
				put(root, text(key), text(globs))
			}
		}
	}
	root.HeadComment = strings.Join(f.Notes, "\n")
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	_ = encoder.Encode(root) // nodes of text cannot fail
	return out.Bytes()
}

func styleOf(value string) yaml.Style {
	if value == "" {
		return yaml.DoubleQuotedStyle
	}
	return 0
}

// put adds to a mapping. A key that comes again gets a list.
func put(mapping, key, value *yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key.Value {
			if pair[1].Kind != yaml.SequenceNode {
				pair[1] = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{pair[1]}}
			}
			pair[1].Content = append(pair[1].Content, value)
			return
		}
	}
	mapping.Content = append(mapping.Content, key, value)
}

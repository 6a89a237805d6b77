package chain

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var builtIn = Kinds{
	"ReplaceField$Key": keySide.replaceField, "ReplaceField$Value": valueSide.replaceField,
	"ExtractField$Key": keySide.extractField, "ExtractField$Value": valueSide.extractField,
	"MaskField$Key": keySide.maskField, "MaskField$Value": valueSide.maskField,
	"InsertField$Key": keySide.insertField, "InsertField$Value": valueSide.insertField,
	"ValueToKey": newValueToKey, "Filter": newFilter, "InsertHeader": newInsertHeader,
	"RegexRouter": newRegexRouter, "ByLogicalTableRouter": newLogicalRouter, "ToLogicalTopicRouter": newLogicalRouter,
	EventRouter: func(*Settings) Transform { return eventRouter{} },
}

// nullsStay is accepted with either value: a NULL is never replaced by its column's default.
const nullsStay = "replace.null.with.default"

// side is the key or the value.
type side string

const (
	keySide   side = "key"
	valueSide side = "value"
)

const narrow = "give the transform a predicate that leaves such messages out"

// edit replaces a struct, and leaves a null as it is.
func (s side) edit(r *Record, change func(*Node) (*Node, error)) (err error) {
	target := &r.Value
	if s == keySide {
		target = &r.Key
	}
	switch {
	case (*target).IsNull():
	case (*target).Type != "struct":
		err = fmt.Errorf("the %s has no fields: put the transform before ExtractField, or %s", s, narrow)
	default:
		*target, err = change(*target)
	}
	return err
}

type replaceField struct {
	side             side
	include, exclude []string
	renames          map[string]string
}

func (s side) replaceField(settings *Settings) Transform {
	settings.Ignore(nullsStay)
	t := replaceField{
		side: s, renames: map[string]string{},
		include: List(settings.Text("include", settings.Text("whitelist", ""))), exclude: List(settings.Text("exclude", settings.Text("blacklist", ""))),
	}
	for _, pair := range List(settings.Text("renames", "")) {
		from, to, _ := strings.Cut(pair, ":")
		if t.renames[from] = to; from == "" || to == "" || strings.Contains(to, ":") {
			settings.Failf("renames", "%q is not OLD:NEW: correct it", pair)
		}
	}
	return t
}

func (t replaceField) keeps(name string) bool {
	return !slices.Contains(t.exclude, name) && (t.include == nil || slices.Contains(t.include, name))
}

func (t replaceField) Apply(r *Record) error {
	return t.side.edit(r, func(n *Node) (*Node, error) {
		var kept []Node
		for _, m := range n.Members {
			if !t.keeps(m.Field) {
				continue
			}
			if renamed, is := t.renames[m.Field]; is {
				m.Field = renamed
			}
			kept = append(kept, m)
		}
		return n.With(kept...)
	})
}

// paths reads the names of fields. In the second syntax, dots lead into structs and backticks quote.
func (s *Settings) paths(names ...string) (paths [][]string) {
	s.Ignore(nullsStay)
	nested := s.Choice("field.syntax.version", "v1", "v2") == "v2"
	for _, name := range names {
		path, quoted := []string{""}, false
		for _, c := range name {
			switch {
			case nested && c == '`':
				quoted = !quoted
			case nested && c == '.' && !quoted:
				path = append(path, "")
			default:
				path[len(path)-1] += string(c)
			}
		}
		paths = append(paths, path)
	}
	return paths
}

func (s side) member(n *Node, path []string) (Node, error) {
	member, found := n.Member(path...)
	if !found {
		return member, fmt.Errorf("the %s has no field %s: correct the name, put ExtractNewRecordState first if it is a column, or %s", s, strings.Join(path, "."), narrow)
	}
	return member, nil
}

func (s side) extractField(settings *Settings) Transform {
	path := settings.paths(settings.Required("field"))[0]
	return transformFunc(func(r *Record) error {
		return s.edit(r, func(n *Node) (*Node, error) {
			member, err := s.member(n, path)
			member.Field = ""
			return &member, err
		})
	})
}

func newValueToKey(s *Settings) Transform {
	paths := s.paths(List(s.Required("fields"))...)
	return transformFunc(func(r *Record) (err error) {
		if r.Value.IsNull() {
			return errors.New("a tombstone has no value to make a key of: use delete.tombstone.handling.mode=rewrite, or choose the key with message.key.columns")
		}
		members := make([]Node, len(paths))
		for i, path := range paths {
			if members[i], err = valueSide.member(r.Value, path); err != nil {
				return err
			}
		}
		r.Key, err = (&Node{Schema: connect.Schema{Type: "struct"}}).With(members...)
		return err
	})
}

type maskField struct {
	side        side
	fields      []string
	replacement string
}

func (s side) maskField(settings *Settings) Transform {
	settings.Ignore(nullsStay)
	return maskField{s, List(settings.Required("fields")), settings.Text("replacement", "")}
}

func (t maskField) Apply(r *Record) error {
	return t.side.edit(r, func(n *Node) (_ *Node, err error) {
		masked := &Node{Schema: n.Schema, Members: slices.Clone(n.Members)}
		for i := range masked.Members {
			if m := &masked.Members[i]; slices.Contains(t.fields, m.Field) {
				if m.Mask, err = t.maskOf(&m.Schema); err != nil {
					return nil, fmt.Errorf("field %s: %w", m.Field, err)
				}
			}
		}
		return masked, nil
	})
}

var (
	zeros = map[string]string{
		"boolean": "false", "int8": "0", "int16": "0", "int32": "0", "int64": "0", "float": "0.0", "double": "0.0", "string": `""`, "array": "[]", "map": "{}",
	}
	numberBits = map[string]int{"int8": 8, "int16": 16, "int32": 32, "int64": 64, "float": 32, "double": 64}
)

func (t maskField) maskOf(s *connect.Schema) (string, error) {
	switch bits := numberBits[s.Type]; {
	case t.replacement == "" && s.Name == connect.DecimalName:
		return `"AA=="`, nil
	case t.replacement == "" && zeros[s.Type] != "":
		return zeros[s.Type], nil
	case t.replacement == "":
		return "", fmt.Errorf("a value of type %s cannot be masked: leave it out with ReplaceField", s.Type)
	case s.Type == "string":
		return string(jsonw.Name(nil, t.replacement)), nil
	case bits == 0 || strings.HasPrefix(s.Name, connect.Logical):
	case strings.HasPrefix(s.Type, "int"):
		if n, err := strconv.ParseInt(t.replacement, 10, bits); err == nil {
			return strconv.FormatInt(n, 10), nil
		}
	default:
		if f, err := strconv.ParseFloat(t.replacement, bits); err == nil && !math.IsInf(f, 0) && !math.IsNaN(f) {
			return string(jsonw.Float(nil, f, bits)), nil
		}
	}
	return "", fmt.Errorf("the replacement is no value for this %s: mask it in a transform without one", s.Type)
}

// inserted reads the name of a new field, which a last ! makes required.
func (s *Settings) inserted(key string, schema connect.Schema) connect.Schema {
	name, required := strings.CutSuffix(s.Text(key, ""), "!")
	if !required {
		name = strings.TrimSuffix(name, "?")
	}
	schema.Field, schema.Optional = name, !required
	return schema
}

func (s side) insertField(settings *Settings) Transform {
	settings.Ignore(nullsStay)
	topic, static := settings.inserted("topic.field", connect.Schema{Type: "string"}), settings.inserted("static.field", connect.Schema{Type: "string"})
	partition, timestamp := settings.inserted("partition.field", connect.Schema{Type: "int32"}), settings.inserted("timestamp.field", connect.Named("int64", connect.Logical+"Timestamp"))
	value, hasValue := settings.Lookup("static.value")
	switch {
	case topic.Field+static.Field+partition.Field+timestamp.Field == "":
		settings.Failf("static.field", "the transform inserts nothing: give this, topic.field, partition.field or timestamp.field")
	case static.Field != "" && !hasValue:
		settings.Required("static.value")
	}
	return transformFunc(func(r *Record) error {
		return s.edit(r, func(n *Node) (*Node, error) {
			// Debezium leaves the partition and the timestamp of a change to the producer.
			place := Node{Schema: partition}.Nulled()
			if r.FirstPartition {
				place.Text = "0"
			}
			members := slices.Clone(n.Members)
			for _, m := range []Node{Text(topic, r.Topic), place, Node{Schema: timestamp}.Nulled(), Text(static, value)} {
				if m.Field == "" {
					continue
				} else if m.IsNull() && !m.Optional {
					return nil, fmt.Errorf("field %s is required, and a source's message has nothing for it: take the ! off its name", m.Field)
				}
				members = append(members, m)
			}
			return n.With(members...)
		})
	})
}

func newFilter(*Settings) Transform {
	return transformFunc(func(r *Record) error {
		r.Dropped = true
		return nil
	})
}

func newInsertHeader(s *Settings) Transform {
	header := Text(connect.Required("string", s.Required("header")), s.Required("value.literal"))
	return transformFunc(func(r *Record) error {
		r.Headers = append(slices.Clip(r.Headers), header)
		return nil
	})
}

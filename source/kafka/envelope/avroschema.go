package envelope

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// avroType is a node of an Avro schema.
type avroType struct {
	// kind is a primitive's name, or union, record, enum, array, map or fixed.
	kind string
	// parts has a union's branches, a record's fields, or the type of the items. labels has a record's names, each as JSON
	// with its colon, or an enum's symbols.
	parts  []*avroType
	labels [][]byte
	size   int
	// isPair marks a record that is an entry of a map whose keys are not strings.
	isPair bool
	// connect is the same in Kafka Connect's terms, and nodes its size.
	connect connectSchema
	nodes   int
}

// avroDefinition is a type that is written as an object.
type avroDefinition struct {
	Type, Items, Values json.RawMessage
	Name, LogicalType   string
	Fields              []struct {
		Name     string
		Type     json.RawMessage
		Declared string `json:"__crdb__"`
	}
	Symbols                []string
	Size, Precision, Scale int
	ConnectName            string            `json:"connect.name"`
	ConnectType            string            `json:"connect.type"`
	Parameters             map[string]string `json:"connect.parameters"`
	Default                json.RawMessage   `json:"connect.default"`
}

var (
	avroKinds = map[string]string{
		"null": "null", "boolean": "boolean", "int": "int32", "long": "int64", "float": "float", "double": "double", "bytes": "bytes", "string": "string",
		"record": "struct", "enum": "string", "array": "array", "map": "map", "fixed": "bytes",
	}
	avroLogicalTypes = map[string]string{
		"decimal": "connect.data.Decimal", "date": "time.Date", "time-millis": "time.Time", "time-micros": "time.MicroTime",
		"timestamp-millis": "time.Timestamp", "timestamp-micros": "time.MicroTimestamp", "uuid": "data.Uuid",
	}
	// changefeedDeclarations goes by the type that CockroachDB notes beside a field.
	changefeedDeclarations = map[string]string{"TIMESTAMPTZ": microInstant, "JSONB": "data.Json", "UUID": "data.Uuid"}
)

const (
	microInstant = "time.MicroInstant"
	// maxNodes bounds a schema, in which a name can stand for a type many times.
	maxNodes = 32 * maxColumns
)

// parseAvro reads a schema. named has the types that it has defined so far, by their names without a namespace.
func parseAvro(text json.RawMessage, named map[string]*avroType) (*avroType, error) {
	var definition avroDefinition
	var branches []json.RawMessage
	switch {
	case begins(text, '['):
		if err := json.Unmarshal(text, &branches); err != nil {
			return nil, err
		}
		return parseUnion(branches, named)
	case begins(text, '"'):
		definition.Type = text
	default:
		if err := json.Unmarshal(text, &definition); err != nil {
			return nil, err
		}
	}
	kind := string(textOf(definition.Type))
	if avroKinds[kind] == "" {
		if t := cmp.Or(named[kind], named[lastWord(kind)]); t != nil {
			return t, nil
		}
		return nil, fmt.Errorf("it refers to the type %.80q, which it has not defined", kind)
	}
	t := &avroType{kind: kind, size: definition.Size, nodes: 1, isPair: lastWord(definition.Name) == "MapEntry" && len(definition.Fields) == 2}
	t.connect = connectSchema{
		Type: cmp.Or(definition.ConnectType, avroKinds[kind]), Name: cmp.Or(definition.ConnectName, avroLogicalTypes[definition.LogicalType]),
		Parameters: maps.Clone(definition.Parameters), Default: definition.Default,
	}
	if definition.LogicalType == "decimal" && definition.Parameters == nil {
		t.connect.Parameters = map[string]string{"precision": strconv.Itoa(definition.Precision), "scale": strconv.Itoa(definition.Scale)}
	}
	if err := t.parseParts(&definition, named); err != nil {
		return nil, err
	}
	if t.nodes > maxNodes {
		return nil, errors.New("it is too large")
	}
	named[definition.Name], named[lastWord(definition.Name)] = t, t
	delete(named, "")
	return t, nil
}

func lastWord(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (t *avroType) parseParts(definition *avroDefinition, named map[string]*avroType) error {
	switch t.kind {
	case "array", "map":
		items, err := parseAvro(either(definition.Items, definition.Values), named)
		if err != nil {
			return err
		}
		t.parts, t.nodes, t.connect.Items, t.connect.Keys = []*avroType{items}, items.nodes+1, &items.connect, &connectSchema{Type: "string"}
	case "enum":
		for _, symbol := range definition.Symbols {
			t.labels = append(t.labels, jsonw.Name(nil, symbol))
		}
	case "record":
		for _, f := range definition.Fields {
			part, err := parseAvro(f.Type, named)
			if err != nil {
				return err
			}
			column := part.connect
			column.Field = f.Name
			if words := strings.Fields(strings.TrimPrefix(f.Declared, f.Name)); len(words) > 0 {
				declared, _, _ := strings.Cut(words[0], "(")
				column.Name = cmp.Or(changefeedDeclarations[declared], column.Name)
			}
			t.parts, t.labels = append(t.parts, part), append(t.labels, append(jsonw.Name(nil, f.Name), ':'))
			t.connect.Fields, t.nodes = append(t.connect.Fields, column), t.nodes+part.nodes
		}
	}
	return nil
}

// parseUnion describes one as its first branch that is not null. A value of a later one is refused.
func parseUnion(branches []json.RawMessage, named map[string]*avroType) (*avroType, error) {
	t := &avroType{kind: "union"}
	for _, text := range branches {
		branch, err := parseAvro(text, named)
		switch {
		case err != nil:
			return nil, err
		case branch.kind == "null":
		case t.nodes == 0:
			t.connect, t.nodes = branch.connect, branch.nodes
		default:
			branch = nil
		}
		t.parts = append(t.parts, branch)
	}
	t.connect.Optional, t.nodes = slices.ContainsFunc(t.parts, func(p *avroType) bool { return p != nil && p.kind == "null" }), t.nodes+1
	return t, nil
}

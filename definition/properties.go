package definition

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/magiconair/properties"

	"github.com/tailrace-cdc/tailrace/internal/suggest"
)

func parseProperties(text string) (map[string]string, error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(text))
	if err != nil {
		return nil, fmt.Errorf(`%w: write a KEY=VALUE on each line, and a backslash as \\`, err)
	}
	return parsed.Map(), nil
}

// decodeJSON reads a connector as Kafka Connect's API takes it: its properties alone, or under config beside its name.
func decodeJSON(text string) (Feed, map[string]string, error) {
	var document map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&document)
	if err == nil {
		if _, more := decoder.Token(); more != io.EOF {
			return Feed{}, nil, fmt.Errorf("line %d: there is more after the closing brace: keep one connector in a file", lineAt(text, decoder.InputOffset()))
		}
	}
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		return Feed{}, nil, fmt.Errorf(`line %d is not JSON: look for a comment, a missing or spare comma, or a backslash that is not written \\`, lineAt(text, syntax.Offset))
	} else if err != nil {
		return Feed{}, nil, errors.New(`it is not a whole JSON object: write {"name": …, "config": {…}}`)
	}
	if _, isFeed := document["from"]; isFeed {
		return decodeYAML(text)
	}
	flat, err := connectorOf(document)
	return Feed{}, flat, err
}

func lineAt(text string, offset int64) int {
	return 1 + strings.Count(text[:min(int(offset), len(text))], "\n")
}

// wrapperKeys are what Kafka Connect's API has beside config, in requests and in answers.
var wrapperKeys = []string{"name", "config", "tasks", "type", "initial_state"}

func connectorOf(document map[string]any) (map[string]string, error) {
	config, wrapped := document["config"].(map[string]any)
	if !wrapped && (document["connector.class"] != nil || !slices.ContainsFunc(slices.Collect(maps.Values(document)), isObject)) {
		return Flatten(document)
	}
	for key := range document {
		if meant := suggest.Nearest(key, wrapperKeys); meant != key {
			return nil, fmt.Errorf("%s has no meaning beside config: did you mean %s? A property goes inside config", shown(key), meant)
		}
	}
	if !wrapped {
		return nil, errors.New(`it has no properties: write {"name": …, "config": {…}}`)
	}
	if name, named := document["name"]; named {
		if inner, has := config["name"]; has && fmt.Sprint(inner) != fmt.Sprint(name) {
			return nil, errors.New("it has one name beside config and another inside: give only one")
		}
		config["name"] = name
	}
	return Flatten(config)
}

func isObject(value any) bool {
	_, is := value.(map[string]any)
	return is
}

// Flatten turns decoded JSON into properties: numbers and booleans become their text, and a null is left out.
func Flatten(config map[string]any) (map[string]string, error) {
	flat := make(map[string]string, len(config))
	for key, value := range config {
		switch value.(type) {
		case nil:
		case map[string]any, []any:
			return nil, fmt.Errorf("%s is a list or an object: write its value as one string, with commas between the items", shown(key))
		default:
			flat[key] = fmt.Sprint(value)
		}
	}
	return flat, nil
}

// shown returns a key that is not known, as a message may repeat it. It could be a secret on a line of its own.
func shown(key string) string {
	key, _ = MaskProperty(key, "")
	return fmt.Sprintf("%.100q", key)
}

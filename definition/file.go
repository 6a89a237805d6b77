package definition

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/internal/smallfile"
)

// MaxSize is the size of the largest file that is read.
const MaxSize = 1 << 20

var errTooLarge = errors.New("it is larger than 1 MiB, which no configuration is: check the path")

// ReadLimited reads a file of at most MaxSize bytes.
func ReadLimited(path string) ([]byte, error) { return smallfile.Read(path, MaxSize, errTooLarge) }

// ReadFile is Parse for a file.
func ReadFile(path string, r Resolver) (Feed, error) {
	content, err := ReadLimited(path)
	if failure, named := errors.AsType[*os.PathError](err); named {
		err = fmt.Errorf("%w: give a feed's YAML, or a connector's .json or .properties", failure.Err)
	}
	if err != nil {
		return Feed{}, change.Configf("read %s: %w", secret.Mask(path), err)
	}
	return Parse(path, content, r)
}

// Parse reads a feed's YAML, or a connector's JSON or properties. It resolves only those references of a connector
// on which its translation depends. An error in a connector's properties holds Errors.
func Parse(path string, content []byte, r Resolver) (Feed, error) {
	f, properties, err := Decode(path, content)
	if err == nil && properties != nil {
		var faults Errors
		if f, faults = Translate(properties, r); faults != nil {
			err = faults
		}
	}
	if f.File = path; err != nil {
		return f, change.Configf("%s: %w", path, err)
	}
	return f, nil
}

var propertyLine = regexp.MustCompile(`(?m)^\s*[\w.]*connector\.class\s*=`)

// Decode returns the feed of a feed's own file, or else the properties of a connector's.
func Decode(path string, content []byte) (_ Feed, properties map[string]string, err error) {
	if len(content) > MaxSize {
		return Feed{}, nil, errTooLarge
	}
	switch text, extension := DecodeText(content), strings.ToLower(filepath.Ext(path)); {
	case strings.TrimSpace(text) == "":
		err = errors.New("it is empty: give a feed's YAML, or a connector's .json or .properties")
	case extension == ".json" || strings.HasPrefix(strings.TrimSpace(text), "{") && extension != ".yaml" && extension != ".yml":
		return decodeJSON(text)
	case extension == ".properties" || propertyLine.MatchString(text):
		properties, err = parseProperties(text)
		for key, value := range properties { // nobody can see the space at a line's end
			properties[key] = strings.TrimRight(value, " \t")
		}
	default:
		return decodeYAML(text)
	}
	return Feed{}, properties, err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// DecodeText reads UTF-8, UTF-16 after its mark, or else the Latin-1 of Java's properties and of Windows.
func DecodeText(content []byte) string {
	decoder := unicode.UTF8.NewDecoder()
	if !utf8.Valid(content) {
		decoder = charmap.Windows1252.NewDecoder()
	}
	text, _ := io.ReadAll(transform.NewReader(bytes.NewReader(content), unicode.BOMOverride(decoder)))
	return lineEnds.Replace(string(text))
}

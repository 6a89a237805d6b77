package testserver

import (
	"maps"
	"os"
	"strings"
)

// Properties are the settings of a Java program.
type Properties map[string]string

// With returns a copy of p in which overrides take precedence.
func (p Properties) With(overrides Properties) Properties {
	merged := Properties{}
	maps.Copy(merged, p)
	maps.Copy(merged, overrides)
	return merged
}

func (p Properties) write(path string) error {
	escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`)
	var text strings.Builder
	for key, value := range p {
		text.WriteString(key + "=" + escape.Replace(value) + "\n")
	}
	return os.WriteFile(path, []byte(text.String()), 0o600)
}

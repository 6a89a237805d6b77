package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func TestABodyIsReadAsAFileIs(t *testing.T) {
	for _, saved := range []encoding.Encoding{unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), charmap.Windows1252} {
		body, _ := saved.NewEncoder().String("{\r\n\"table.include.list\": \"public.größen\"}\r\n")
		var config map[string]string
		err := readJSON(httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/connectors", strings.NewReader(body)), &config)
		if err != nil || config["table.include.list"] != "public.größen" {
			t.Errorf("%v gives %q, %v", saved, config, err)
		}
	}
}

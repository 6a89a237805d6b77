package avro

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/avrotest"
)

func TestBytesAloneHaveNoLength(t *testing.T) {
	config := RegistryConfig{URLs: avrotest.NewRegistry(t).URL()}
	for want, s := range map[string]connect.Schema{"abc": connect.Required("bytes", ""), "\x02\x06abc": connect.Optional("bytes", "")} {
		if framed, err := write(t, config, s, `"YWJj"`); err != nil || string(framed[5:]) != want {
			t.Errorf("got %q, %v; want %q", framed, err, want)
		}
	}
}

func TestARecordNamedLikeAPrimitiveTypeReadsBack(t *testing.T) {
	for _, name := range []string{"string", "bytes", "int", "long", "float", "double", "boolean", "null"} {
		registry, row := avrotest.NewRegistry(t), connect.Record(name, connect.Required("int32", "n"))
		const json = `{"after":{"n":1},"before":{"n":2}}`
		framed, err := write(t, RegistryConfig{URLs: registry.URL()}, connect.Record("envelope", row.As("after"), row.As("before")), json)
		if err != nil {
			t.Fatal(err)
		}
		if got := registry.JSON("t-value", framed); got != json {
			t.Errorf("%s gave %s", name, got)
		}
	}
}

// failingNode counts its requests.
func failingNode(t *testing.T, status int, body string) (url string, asked *atomic.Int32) {
	asked = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL, asked
}

func TestANodeThatIsUnwellOrBehindIsPassedOver(t *testing.T) {
	well := avrotest.NewRegistry(t).URL()
	unwell, asked := failingNode(t, http.StatusInternalServerError, `{"error_code":50004}`)
	behind, _ := failingNode(t, http.StatusNotFound, `{"error_code":40403}`)
	if _, err := write(t, RegistryConfig{URLs: unwell + "," + well}, oneNumber, `{"n":1}`); err != nil {
		t.Fatal(err)
	}
	registry, err := NewRegistry(RegistryConfig{URLs: unwell + "," + behind + "," + well})
	for i := 0; i < 2 && err == nil; i++ {
		_, err = registry.SchemaByID(t.Context(), 1)
	}
	if err != nil || asked.Load() != 2 {
		t.Errorf("the unwell node got %d requests, want one from each registry: %v", asked.Load(), err)
	}
}

func TestOnlyARegistrysOwn404IsBlamedOnTheMessage(t *testing.T) {
	for body, isMessages := range map[string]bool{`{"error_code":40403}`: true, `{"error_code":404}`: false, "<html>": false} {
		url, _ := failingNode(t, http.StatusNotFound, body)
		registry, err := NewRegistry(RegistryConfig{URLs: url})
		if err == nil {
			_, err = registry.SchemaByID(t.Context(), 1)
		}
		if err == nil || errors.Is(err, change.ErrConfig) == isMessages || !strings.Contains(err.Error(), "source.schema.registry.url") {
			t.Errorf("%s gave %v", body, err)
		}
	}
}

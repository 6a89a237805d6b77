package avro

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/avrotest"
	"github.com/tailrace-cdc/tailrace/internal/testserver"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
)

func write(t *testing.T, config RegistryConfig, s connect.Schema, json string) ([]byte, error) {
	t.Helper()
	registry, err := NewRegistry(config)
	if err != nil {
		return nil, err
	}
	c := Coder{Registry: registry, Batch: new(change.Batch)}
	return c.Replace([]byte(json), 0, ValueOf("t", FromConnect(s)))
}

func TestJSONReadsBackFromAvro(t *testing.T) {
	text, number := connect.Schema{Type: "string"}, connect.Schema{Type: "int32"}
	inner := connect.Record("a.Inner", connect.Optional("string", "x"))
	many, long := "["+strings.Repeat("-1,", 99)+"2147483647]", `"`+base64.StdEncoding.EncodeToString(make([]byte, 9000))+`"`
	s := connect.Record("1a..b-c.Inner", connect.ListOf(number).As("a"), connect.Required("bytes", "b"), inner.As("c"), inner.OrNull().As("d"),
		connect.Record("a.Inner", connect.Required("float", "y")).As("e"), connect.MapOf(text, text.OrNull()).As("f"), connect.MapOf(number, number).As("g"),
		connect.Schema{Type: "boolean", Optional: true, Default: "true", Field: "h"})
	whole := `{"a":` + many + `,"b":` + long + `,"c":{"x":"\"}\n"},"d":null,"e":{"y":1.1},"f":{"k\"":null,"l":"é"},"g":[[1,2],[3,4]],"h":null}`
	for json, want := range map[string]string{
		whole: whole,
		`{"g":[],"more":[{"h":"}"}],"h":false,"f":{},"e":{"y":"NaN"},"d":{"x":"","z":1},"c":{},"b":"","a":[]}`: `{"a":[],"b":"","c":{"x":null},"d":{"x":""},"e":{"y":"NaN"},"f":{},"g":[],"h":false}`,
	} {
		registry := avrotest.NewRegistry(t)
		framed, err := write(t, RegistryConfig{URLs: registry.URL()}, s, json)
		if err != nil {
			t.Fatal(err)
		}
		if got := registry.JSON("t-value", framed); got != want {
			t.Errorf("got %.300s\nwant %.300s", got, want)
		}
	}
}

var oneNumber = connect.Record("a.b", connect.Required("int32", "n"))

func TestWhatASchemaCannotCarryIsRefused(t *testing.T) {
	config := RegistryConfig{URLs: avrotest.NewRegistry(t).URL()}
	for json, want := range map[string]string{`{"n":2147483648}`: "int cannot carry", `{"n":null}`: "is NULL", `{"n":"infinity"}`: "int cannot carry"} {
		if _, err := write(t, config, oneNumber, json); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", json, err)
		}
	}
	alike := connect.Record("a.b", connect.Required("int32", "x y"), connect.Required("int32", "x-y"))
	if _, err := write(t, config, alike, "{}"); err == nil || !strings.Contains(err.Error(), "columns x y and x-y") {
		t.Error(err)
	}
}

func TestRegistryFailuresAreSortedAndKeepThePasswordOut(t *testing.T) {
	const password = "hunter2"
	serve := func(status int, body string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }))
		t.Cleanup(server.Close)
		return server.URL
	}
	silent := httptest.NewUnstartedServer(nil)
	defer silent.Close()
	plain := serve(http.StatusOK, `{"id":1}`)
	for url, want := range map[string]struct {
		sort error
		text string
	}{
		serve(503, ""): {change.ErrTransient, "503"},
		serve(429, ""): {change.ErrTransient, "429"},
		"http://" + silent.Listener.Addr().String(): {change.ErrTransient, "reach the schema registry"},
		serve(401, ""):                             {change.ErrConfig, "basic.auth.user.info"},
		serve(404, "<html>"):                       {change.ErrConfig, "check that the URL"},
		serve(200, "<html>"):                       {change.ErrConfig, "check that the URL"},
		serve(200, "{}"):                           {change.ErrConfig, "no id"},
		strings.Replace(plain, "http", "https", 1): {change.ErrConfig, "scheme"},
		plain + "?ca_cert=" + password:             {change.ErrConfig, "schema.registry.ssl.ca.location"},
		serve(409, `{"message":"field n"}`):        {nil, "field n: the new schema breaks"},
		serve(422, `{"message":"read-only"}`):      {nil, "read-only"},
	} {
		config := RegistryConfig{URLs: strings.Replace(url, "://", "://me:"+password+"@", 1), Timeout: patience[url == "http://"+silent.Listener.Addr().String()]}
		_, err := write(t, config, oneNumber, `{"n":1}`)
		if err == nil || !strings.Contains(err.Error(), want.text) || strings.Contains(err.Error(), password) ||
			errors.Is(err, change.ErrTransient) != errors.Is(want.sort, change.ErrTransient) || errors.Is(err, change.ErrConfig) != errors.Is(want.sort, change.ErrConfig) {
			t.Errorf("want %v with %q, got %v", want.sort, want.text, err)
		}
	}
}

// patience is short only for a registry that will never answer.
var patience = map[bool]time.Duration{true: 50 * time.Millisecond, false: time.Minute}

func TestARefusedRequestIsMadeAgainWithNewCredentials(t *testing.T) {
	server := avrotest.NewRegistry(t, srfake.WithAuth("Basic "+base64.StdEncoding.EncodeToString([]byte("me:new"))))
	registry, err := NewRegistry(RegistryConfig{URLs: server.URL(), UserInfo: "me:old"})
	if err != nil {
		t.Fatal(err)
	}
	for _, password := range []string{"old", "new"} {
		registry.Renew = func() (RegistryConfig, error) {
			return RegistryConfig{URLs: server.URL(), UserInfo: "me:" + password}, nil
		}
		if _, err := registry.SchemaByID(t.Context(), 1); strings.Contains(fmt.Sprint(err), "does not have its schema") != (password == "new") {
			t.Errorf("with the %s password: %v", password, err)
		}
	}
}

func TestARegistryWithTLSAndAPassword(t *testing.T) {
	files, err := testserver.NewCertificates()
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	if err != nil {
		t.Fatal(err)
	}
	registry := avrotest.NewRegistry(t, srfake.WithAuth("Basic "+base64.StdEncoding.EncodeToString([]byte("me:p/w:d"))))
	server := httptest.NewUnstartedServer(registry.Handler())
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	good := RegistryConfig{URLs: server.URL, UserInfo: "me:p/w:d", Files: tlsfiles.Files{CAFile: files.CA, CertFile: files.Cert, KeyFile: files.Key}}
	for _, step := range []struct {
		alter func(*RegistryConfig)
		want  string
	}{
		{func(c *RegistryConfig) { c.LookUpOnly = true }, "register the schema"},
		{func(c *RegistryConfig) { c.CAFile = "" }, "unknown authority"},
		{func(c *RegistryConfig) { c.UserInfo = "me:other" }, "basic.auth.user.info"},
		{func(*RegistryConfig) {}, ""},
		{func(c *RegistryConfig) { c.LookUpOnly = true }, ""},
		{func(c *RegistryConfig) { c.URLs, c.UserInfo = strings.Replace(c.URLs, "://", "://me:p%2Fw:d@", 1), "" }, ""},
	} {
		config := good
		step.alter(&config)
		_, err := write(t, config, oneNumber, `{"n":1}`)
		if (err == nil) != (step.want == "") || err != nil && (!errors.Is(err, change.ErrConfig) || !strings.Contains(err.Error(), step.want)) {
			t.Errorf("want %q, got %v", step.want, err)
		}
	}
}

package folder

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestGoogleGetsItsOwnPreconditionAndSignature(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		date := r.Header.Get("X-Goog-Date")
		const signed = "host;x-goog-content-sha256;x-goog-date;x-goog-if-generation-match"
		canonical := "PUT\n/bucket/a%20b/c\n\nhost:" + r.Host + "\nx-goog-content-sha256:UNSIGNED-PAYLOAD\nx-goog-date:" + date +
			"\nx-goog-if-generation-match:0\n\n" + signed + "\nUNSIGNED-PAYLOAD"
		sign := func(key []byte, text string) []byte {
			mac := hmac.New(sha256.New, key)
			mac.Write([]byte(text))
			return mac.Sum(nil)
		}
		key, scope := sign(sign(sign(sign([]byte("GOOG4secret"), date[:8]), "auto"), "storage"), "goog4_request"), date[:8]+"/auto/storage/goog4_request"
		signature := sign(key, fmt.Sprintf("GOOG4-HMAC-SHA256\n%s\n%s\n%x", date, scope, sha256.Sum256([]byte(canonical))))
		want := fmt.Sprintf("GOOG4-HMAC-SHA256 Credential=key/%s, SignedHeaders=%s, Signature=%x", scope, signed, signature)
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Authorization") != want || r.Header.Get("X-Goog-If-Generation-Match") != "0" || strings.Contains(fmt.Sprint(r.Header), "X-Amz") || string(body) != "text" {
			t.Errorf("got %q with %v", body, r.Header)
		}
		w.WriteHeader(http.StatusPreconditionFailed)
	}))
	defer server.Close()
	t.Setenv("AWS_ACCESS_KEY_ID", "key")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	f, err := At("gs://bucket/a b?region=auto&endpoint=" + server.URL)
	if err == nil {
		err = f.Create(t.Context(), "c", []byte("text"))
	}
	if !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
}

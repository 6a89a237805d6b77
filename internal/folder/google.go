package folder

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// google puts a conditional write in Cloud Storage's own terms. That store ignores If-None-Match on a write, and refuses
// its own header beside S3's, so the request is signed anew.
type google struct {
	next http.RoundTripper
	keys *credentials.Credentials
}

func (g google) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodPut || r.Header.Get("If-None-Match") != "*" {
		return g.next.RoundTrip(r)
	}
	keys, err := g.keys.GetWithContext(&credentials.CredContext{Context: r.Context()})
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	for name := range r.Header {
		if name == "If-None-Match" || strings.HasPrefix(name, "X-Amz-") {
			r.Header.Del(name)
		}
	}
	const algorithm, payload = "GOOG4-HMAC-SHA256", "UNSIGNED-PAYLOAD"
	now := time.Now().UTC().Format("20060102T150405Z")
	names, canonical := "host", "host:"+r.URL.Host+"\n"
	for _, header := range [][2]string{{"x-goog-content-sha256", payload}, {"x-goog-date", now}, {"x-goog-if-generation-match", "0"}} {
		r.Header.Set(header[0], header[1])
		names, canonical = names+";"+header[0], canonical+header[0]+":"+header[1]+"\n"
	}
	request := sha256.Sum256([]byte(strings.Join([]string{r.Method, r.URL.EscapedPath(), "", canonical, names, payload}, "\n")))
	scope := now[:8] + "/auto/storage/goog4_request"
	signature := []byte("GOOG4" + keys.SecretAccessKey)
	for _, part := range append(strings.Split(scope, "/"), fmt.Sprintf("%s\n%s\n%s\n%x", algorithm, now, scope, request)) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(part))
		signature = mac.Sum(nil)
	}
	r.Header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=%s, Signature=%x", algorithm, keys.AccessKeyID, scope, names, signature))
	return g.next.RoundTrip(r)
}

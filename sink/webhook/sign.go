package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// signer has the keys of Standard Webhooks' symmetric signatures.
type signer [][]byte

func newSigner(secrets []string) (s signer, _ error) {
	const leastKey = 24
	for _, secret := range secrets {
		key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
		if err != nil || len(key) < leastKey {
			return nil, change.Configf("a webhook's secret is not whsec_ and at least %d bytes in base 64: make one with `echo whsec_$(openssl rand -base64 32)`", leastKey)
		}
		s = append(s, key)
	}
	return s, nil
}

// sign sets the headers of one attempt.
func (s signer) sign(header http.Header, id string, body []byte) {
	now := strconv.FormatInt(time.Now().Unix(), 10)
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", now)
	var signatures []string
	for _, key := range s {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + now + "."))
		mac.Write(body)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	if signatures != nil {
		header.Set("Webhook-Signature", strings.Join(signatures, " "))
	}
}

package webhook

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net/url"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
)

// parseAddress returns the URL without CockroachDB's TLS parameters, and the TLS settings of those and of the options.
func parseAddress(c *Config) (*url.URL, *tls.Config, error) {
	u, err := secret.ParseURL(strings.TrimPrefix(c.URL, "webhook-"))
	if err != nil {
		return nil, nil, change.Configf("--to: %w", err)
	}
	if u.Hostname() == "" || strings.Contains(u.RawQuery, " ") {
		return nil, nil, change.Configf("--to names no host, or has a space: write it as https://host/path, with %%20 for a space")
	}
	parameters := takeParameters(u)
	if u.Scheme != "https" && (len(parameters) > 0 || c.CAFile+c.CertFile+c.KeyFile != "") {
		return nil, nil, change.Configf("the settings for TLS have no use with http://: write https://, or leave them out")
	}
	config, err := tlsfiles.Load(c.CAFile, c.CertFile, c.KeyFile)
	if err != nil {
		return nil, nil, change.Configf("%w", err)
	}
	return u, config, applyParameters(config, parameters)
}

// takeParameters leaves the others as they were written, since they may be signed.
func takeParameters(u *url.URL) map[string]string {
	taken, kept := map[string]string{}, []string(nil)
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		switch name, value, _ := strings.Cut(pair, "="); name {
		case "ca_cert", "client_cert", "client_key", "insecure_tls_skip_verify":
			taken[name], _ = url.PathUnescape(value) // which keeps base 64's plus signs, and gives nothing if it fails
		default:
			kept = append(kept, pair)
		}
	}
	u.RawQuery = strings.Join(kept, "&")
	return taken
}

func applyParameters(config *tls.Config, parameters map[string]string) (err error) {
	const form = "give PEM in base 64, as `base64 -w0 FILE` prints it"
	pem := func(name string) []byte {
		decoded, _ := base64.StdEncoding.DecodeString(parameters[name]) // what is left of it is then no PEM
		return decoded
	}
	has := func(name string) bool { _, given := parameters[name]; return given }
	if has("ca_cert") {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem("ca_cert")) {
			return change.Configf("--to: ca_cert holds no certificate: %s", form)
		}
	}
	if has("client_cert") || has("client_key") {
		pair, err := tls.X509KeyPair(pem("client_cert"), pem("client_key"))
		if err != nil {
			return change.Configf("--to: client_cert and client_key are not a certificate and its key: %w: %s", err, form)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if has("insecure_tls_skip_verify") {
		if config.InsecureSkipVerify, err = strconv.ParseBool(parameters["insecure_tls_skip_verify"]); err != nil {
			return change.Configf("--to: insecure_tls_skip_verify is neither true nor false: write one of those")
		}
	}
	return nil
}

package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/definition"
)

const (
	// clientPatience is how long a client may take to send its headers, to send its body, and to take an answer.
	clientPatience = 10 * time.Second
	healthPattern  = "GET /health"
	// pagePolicy lets a page load only the server's own files, run no script that is written in it, and be in no frame.
	pagePolicy = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)

var errTooLarge = refuse(http.StatusRequestEntityTooLarge, "The request is larger than 1 MiB, which no configuration is")

// guard stands before every path.
func (s *Server) guard(next endpoint) endpoint {
	origins := http.NewCrossOriginProtection()
	return func(w http.ResponseWriter, r *http.Request) error {
		header, control := w.Header(), http.NewResponseController(w)
		header.Set("Content-Security-Policy", pagePolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		_ = control.SetWriteDeadline(time.Now().Add(probePatience + clientPatience))
		if r.ContentLength != 0 {
			// The server lifts it at the body's end.
			_ = control.SetReadDeadline(time.Now().Add(clientPatience))
			r.Body = http.MaxBytesReader(w, r.Body, definition.MaxSize)
		}
		switch {
		// A page whose own name has been pointed at this machine is of the same origin, but it has no token.
		case s.config.Token == "" && !isLoopback(r.Host):
			return refuse(http.StatusForbidden, "A server without a token answers only as localhost or a loopback address: use one of those, or give it a token")
		case origins.Check(r) != nil:
			return refuse(http.StatusForbidden, "A page on another origin cannot make this request")
		case !s.isAuthorized(r) && r.Method+" "+r.URL.Path != healthPattern:
			header.Set("WWW-Authenticate", `Basic realm="Tailrace", charset="UTF-8"`)
			return refuse(http.StatusUnauthorized, "The request needs the server's token: send it as a bearer token, or as the password of any user")
		case r.ContentLength > definition.MaxSize:
			header.Set("Connection", "close")
			return errTooLarge
		}
		return next(w, r)
	}
}

func isLoopback(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

func (s *Server) isAuthorized(r *http.Request) bool {
	_, given, isBasic := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); !isBasic && strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(token)
	}
	// Hashes have one length, so the time taken does not tell the token's.
	want, got := sha256.Sum256([]byte(s.config.Token)), sha256.Sum256([]byte(given))
	return s.config.Token == "" || subtle.ConstantTimeCompare(want[:], got[:]) == 1
}

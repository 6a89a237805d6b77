package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"time"

	"github.com/tailrace-cdc/tailrace/server"
)

const (
	// forwardedHeader keeps two nodes from passing a request back and forth while its feed moves.
	forwardedHeader = "Tailrace-Forwarded"
	forwardPatience = 30 * time.Second
)

// peer is how a node describes itself to the group.
type peer struct {
	// ID is new for each process.
	ID      string `json:"id"`
	Host    string `json:"host"`
	Address string `json:"address"`
}

// neighbour is a member of the group.
type neighbour struct {
	peer
	// present ends when it leaves, and with it the requests that a frozen node would never answer.
	present context.Context
	leave   context.CancelFunc
}

// meet replaces the members. The caller has the lock.
func (c *Cluster) meet(peers []peer) {
	gone, changed := c.peers, false
	c.peers = map[string]*neighbour{}
	for _, p := range peers {
		n := gone[p.ID]
		if delete(gone, p.ID); n == nil {
			n, changed = &neighbour{peer: p}, true
			n.present, n.leave = context.WithCancel(context.Background())
		}
		c.peers[p.ID] = n
	}
	for _, n := range gone {
		n.leave()
	}
	if changed || len(gone) > 0 {
		c.config.Logger.Info("the cluster has changed", "nodes", len(c.peers))
	}
}

// newTransport uses no proxy, which would see the token.
func newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: sessionTimeout}).DialContext, TLSClientConfig: config, TLSHandshakeTimeout: sessionTimeout,
		ResponseHeaderTimeout: forwardPatience, IdleConnTimeout: time.Minute,
	}
}

// Elsewhere implements server.Store. The address is the one that the feed's node gave the group, and the scheme is this node's own.
func (c *Cluster) Elsewhere(name string) http.Handler {
	_, owner := c.find(name)
	if owner == nil {
		return nil
	}
	target := &url.URL{Scheme: "http", Host: owner.Address}
	if c.config.TLS != nil {
		target.Scheme = "https"
	}
	if address, _ := netip.ParseAddr(target.Hostname()); address.IsLoopback() && owner.Host != c.self.Host {
		return server.Unavailable("Feed %s runs on %s, which other machines cannot reach: start that node with another --listen, or with --advertise", name, owner.Host)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(forwardedHeader) != "" {
			server.Unavailable("Feed %s is moving between nodes, or two of them have the same --advertise: try again", name).ServeHTTP(w, r)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(owner.present, cancel)()
		c.proxy(target, w.Header()).ServeHTTP(streamWriter{w}, r.WithContext(ctx))
	})
}

// proxy passes on none of the client's headers but for those that say what it sends and wants. The answer's do not repeat those
// that are set already.
func (c *Cluster) proxy(target *url.URL, set http.Header) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Transport: c.transport, ErrorLog: slog.NewLogLogger(c.config.Logger.Handler(), slog.LevelDebug),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header = http.Header{forwardedHeader: {"true"}, "Accept": r.In.Header["Accept"], "Content-Type": r.In.Header["Content-Type"]}
			if c.config.Token != "" {
				r.Out.Header.Set("Authorization", "Bearer "+c.config.Token)
			}
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusUnauthorized {
				return errOtherToken
			}
			for key := range set {
				response.Header.Del(key)
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			server.Unavailable("The feed's node at %s does not answer (%s): try again, or check its --advertise and this node's --peer-ca", target, err).ServeHTTP(w, r)
		},
	}
}

var errOtherToken = errors.New("it has another token: give all nodes the same")

// streamWriter gives the client time for each write, and not for the whole of a live tail.
type streamWriter struct{ http.ResponseWriter }

func (w streamWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(forwardPatience))
	return w.ResponseWriter.Write(p)
}

func (w streamWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/server"
	pages "github.com/tailrace-cdc/tailrace/server/console"
)

const shortestToken = 16

type serveCommand struct {
	Folder     string        `arg:"" optional:"" type:"existingdir" help:"Holds a file for each feed. Changes to it are picked up."`
	Listen     string        `default:"127.0.0.1:8083" placeholder:"HOST:PORT" help:"Any address but loopback needs a token. Default: 127.0.0.1:8083."`
	To         string        `placeholder:"URL" help:"Where feeds that name no sink deliver, such as Debezium's connectors."`
	With       []string      `sep:"none" placeholder:"KEY=VALUE" help:"An option for those feeds. May be repeated."`
	State      string        `placeholder:"DIR" help:"Where the feeds' definitions live, and their checkpoints when a sink cannot hold them. Default: the user's state folder."`
	Memory     string        `default:"256MiB" placeholder:"SIZE" help:"What all feeds' batches may take together. Default: 256MiB."`
	StuckAfter time.Duration `default:"2m" placeholder:"DURATION" help:"How long a feed may have work and make no progress before it is unhealthy. Default: 2m."`

	TokenFile string `type:"existingfile" placeholder:"FILE" help:"Holds the token that every client must send. Default: the variable TAILRACE_TOKEN."`
	TLSCert   string `name:"tls-cert" and:"tls" placeholder:"FILE" help:"Serve HTTPS with this certificate, in PEM."`
	TLSKey    string `name:"tls-key" and:"tls" placeholder:"FILE" help:"Its key."`

	AllowEnv   []string `placeholder:"GLOB" help:"Variables that a feed from the API may read."`
	AllowRead  []string `sep:"none" type:"existingdir" placeholder:"DIR" help:"A folder in which such a feed may read. May be repeated."`
	AllowWrite []string `sep:"none" type:"existingdir" placeholder:"DIR" help:"A folder in which it may read and write. May be repeated."`
	AllowCloud bool     `help:"Let it use buckets and IAM, with this machine's credentials."`

	clusterFlags
}

func (c *serveCommand) Run(ctx context.Context) error {
	config, err := c.configure()
	if err != nil {
		return err
	}
	listener, err := server.Listen(c.Listen, config.Token != "")
	if err != nil {
		return err
	}
	defer listener.Close()
	address := listener.Addr().(*net.TCPAddr)
	if config.Worker = address.String(); address.IP.IsUnspecified() {
		host, _ := os.Hostname() // without one the port alone names the node
		config.Worker = net.JoinHostPort(host, strconv.Itoa(address.Port))
	}
	if err := c.openStore(&config); err != nil {
		return err
	}
	if config.Logger.Info("listening", "address", address, "tls", config.TLS != nil); config.TLS == nil && !address.IP.IsLoopback() {
		config.Logger.Warn("the token and the feeds' secrets cross the network in the clear: give --tls-cert and --tls-key, unless a proxy adds TLS")
	}
	return server.New(config).Run(ctx, listener)
}

func (c *serveCommand) configure() (config server.Config, err error) {
	config = server.Config{
		Build: buildServed, PathOptions: pathOptions(), Defaults: definition.Feed{To: c.To, With: c.With}, Folder: c.Folder, StuckAfter: c.StuckAfter, Logger: slog.Default(),
		Allow: server.Permissions{Env: c.AllowEnv, Read: c.AllowRead, Write: c.AllowWrite, Cloud: c.AllowCloud}, Console: pages.Handler(),
	}
	var fits bool
	switch config.Memory, fits = parseSize(c.Memory, 1<<20, math.MaxInt64); {
	case !fits:
		return config, change.Configf("--memory must be a size of at least 1MiB, such as 512MiB")
	case c.StuckAfter <= 0:
		return config, change.Configf("--stuck-after must be a length of time, such as 5m")
	case c.To == "" && c.With != nil:
		return config, change.Configf("--with is for the feeds that deliver to the server's --to: give that too")
	}
	if c.To != "" {
		if defaults, err := config.Defaults.Resolve(definition.Local); err != nil {
			return config, err
		} else if _, err := findSink(defaults.To); err != nil {
			return config, err
		}
	}
	// No feed's name begins with a dot.
	if config.Dir, err = (&feedFlags{Name: ".serve", State: c.State}).stateDir(); err != nil {
		return config, err
	}
	config.Defaults.State = filepath.Dir(config.Dir)
	if config.Token, err = c.readToken(); err != nil || c.TLSCert == "" {
		return config, err
	}
	// The files are read for each connection, so a renewed certificate needs no restart.
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		return &pair, err
	}
	if _, err := load(nil); err != nil {
		return config, change.Configf("--tls-cert and --tls-key: %w: give a certificate and its key, in PEM", err)
	}
	config.TLS = &tls.Config{GetCertificate: load, MinVersion: tls.VersionTLS12}
	return config, nil
}

func (c *serveCommand) readToken() (string, error) {
	token := os.Getenv(server.TokenVariable)
	if c.TokenFile != "" {
		content, err := definition.ReadLimited(c.TokenFile)
		if err != nil {
			return "", change.Configf("--token-file: %w", err)
		}
		token = strings.TrimPrefix(string(content), "\ufeff")
	}
	if trimmed := strings.TrimSpace(token); len(trimmed) >= shortestToken || cmp.Or(token, c.TokenFile) == "" {
		return trimmed, nil
	}
	return "", change.Configf("the token could be guessed: use at least %d characters, such as those of `openssl rand -hex 16`", shortestToken)
}

func pathOptions() (keys []string) {
	for _, f := range formats {
		for _, o := range f.allOptions() {
			if o.value.form == "FILE" || o.value.form == "DIR" {
				keys = append(keys, o.key)
			}
		}
	}
	return keys
}

func buildServed(d definition.Feed, resolver definition.Resolver, logger *slog.Logger) (feed.Config, error) {
	config, err := buildFeed(d, surroundings{resolver: resolver, logger: logger})
	if err == nil && undoes(config) {
		err = change.Configf("a script that undoes changes is written once, and is no feed to serve: use `tailrace run`")
	}
	return config, err
}

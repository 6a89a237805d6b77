package main

import (
	"cmp"
	"log/slog"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/kafkaclient"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
	"github.com/tailrace-cdc/tailrace/server"
	"github.com/tailrace-cdc/tailrace/server/cluster"
	"github.com/tailrace-cdc/tailrace/sink/bucket"
	"github.com/tailrace-cdc/tailrace/sink/kafka"
	"github.com/tailrace-cdc/tailrace/sink/lines"
	"github.com/tailrace-cdc/tailrace/sink/nats"
	"github.com/tailrace-cdc/tailrace/sink/webhook"
)

type clusterFlags struct {
	Cluster     string   `placeholder:"kafka://HOST:PORT" help:"Share the feeds with the other servers that name these brokers."`
	ClusterName string   `placeholder:"NAME" help:"Tells apart the clusters that use the same brokers. Default: default."`
	ClusterWith []string `sep:"none" placeholder:"KEY=VALUE" help:"An option for those brokers, as for a Kafka sink. May be repeated."`
	Advertise   string   `placeholder:"HOST:PORT" help:"Where the other nodes reach this one. Default: --listen, with the host's name if that is any address."`
	PeerCA      string   `name:"peer-ca" placeholder:"FILE" help:"The authority of the other nodes' certificates, in PEM. Default: the system's."`
}

// openStore makes the server a node of a cluster, if the flags name one.
func (c *clusterFlags) openStore(config *server.Config) (err error) {
	if c.Cluster == "" {
		if c.ClusterName+c.Advertise+c.PeerCA != "" || c.ClusterWith != nil {
			return change.Configf("--cluster-name, --cluster-with, --advertise and --peer-ca are for a cluster: give --cluster too")
		}
		config.Store, err = server.OpenLocal(config.Dir, config.Logger)
		return err
	}
	if c.Advertise != "" {
		host, port, _ := net.SplitHostPort(c.Advertise)
		parsed, err := url.Parse("//" + c.Advertise)
		if number, _ := strconv.ParseUint(port, 10, 32); err != nil || parsed.Host != c.Advertise || host == "" || number == 0 || number > 65535 {
			return change.Configf("--advertise: write it as HOST:PORT")
		}
		config.Worker = c.Advertise
	}
	own := cluster.Config{Name: cmp.Or(c.ClusterName, "default"), Address: config.Worker, Token: config.Token, Logger: config.Logger}
	if own.Kafka, err = c.brokers(); err != nil {
		return err
	}
	if config.TLS != nil {
		if own.TLS, err = tlsfiles.Load(c.PeerCA, "", ""); err != nil {
			return change.Configf("--peer-ca: %w", err)
		}
	} else if c.PeerCA != "" {
		return change.Configf("--peer-ca is for nodes that serve HTTPS: give --tls-cert and --tls-key too")
	}
	shared, err := cluster.New(own)
	if err != nil {
		return err
	}
	// Nodes on one machine may have the same --state, and a frozen one keeps its locks there.
	config.Store, config.Dir = shared, filepath.Join(config.Dir, url.PathEscape(config.Worker))
	config.Build = movable(config.Build, shared, config.Dir)
	return nil
}

func (c *clusterFlags) brokers() (config kafka.Config, err error) {
	given, err := definition.Feed{To: c.Cluster, With: c.ClusterWith}.Resolve(definition.Local)
	if err != nil {
		return config, err
	}
	if _, err := new(kafkaclient.Security).ParseURL(kafkaclient.Sink, given.To); err != nil || !strings.HasPrefix(given.To, "kafka://") {
		return config, change.Configf("--cluster: write it as kafka://[USER@]HOST:PORT[,HOST:PORT]")
	}
	json, _ := findFormat("json")
	s := newSettings(json, "cluster")
	s.sink = "kafka"
	options := slices.Concat(s.sinks[s.sink].options, []option{s.timeoutOption()})
	for _, pair := range given.With {
		if err := s.setOne(pair, options); err != nil {
			return config, change.Configf("%s", strings.Replace(err.Error(), "--with", "--cluster-with", 1))
		}
	}
	return s.kafkaSinkConfig(&feedFlags{To: given.To}), nil
}

type feedBuilder = func(definition.Feed, definition.Resolver, *slog.Logger) (feed.Config, error)

// movable builds feeds that leave nothing on the node's disk but locks, in dir.
func movable(build feedBuilder, shared *cluster.Cluster, dir string) feedBuilder {
	return func(d definition.Feed, resolver definition.Resolver, logger *slog.Logger) (config feed.Config, err error) {
		d.State = dir
		plain, err := d.Resolve(resolver)
		if err == nil {
			config, err = build(d, resolver, logger)
		}
		if err == nil {
			config.Sink, err = movableSink(shared, plain.Name, "to", config.Sink)
		}
		if letters := config.DeadLetters; err == nil && letters != nil {
			letters.Sink, err = movableSink(shared, plain.Name+".dead-letters", "dead-letter", letters.Sink)
		}
		return config, err
	}
}

func movableSink(shared *cluster.Cluster, name, key string, sink change.Sink) (change.Sink, error) {
	var isLocal bool
	switch s := sink.(type) {
	case *webhook.Sink, *nats.Sink:
		return shared.Keep(name, sink)
	case lines.File, *lines.Stream:
		isLocal = true
	case *bucket.Sink:
		isLocal = s.IsLocal()
	}
	if isLocal {
		return nil, change.Configf("%s: a file, a folder or standard output stays behind when its feed moves to another node: "+
			"use a bucket, Kafka, NATS or a webhook, or run the feed on a server without --cluster", key)
	}
	return sink, nil
}

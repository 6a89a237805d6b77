// Package kafkaclient connects to a Kafka cluster, for the source and the sink alike.
package kafkaclient

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
)

// StateTopicPrefix and a feed's name make the topic that holds its state.
const StateTopicPrefix = "_tailrace."

// End is how a user names the settings of one end of a feed, which may have Kafka at both.
type End struct {
	// Prefix begins the keys of its options.
	Prefix, PasswordVariable string
	flag, form               string
}

// The two ends.
var (
	Source = End{"source.", "SOURCE_KAFKA_PASSWORD", "--from", "kafka://host:port[,host:port]/TOPICS: settings go in --with"}
	Sink   = End{"", "KAFKA_PASSWORD", "--to", "kafka://host:port[,host:port]: topics are named after the tables, and settings go in --with"}
)

// Security says how to log in.
type Security struct {
	// Protocol is PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL. If it is empty, a user means SASL and a file means TLS.
	Protocol string
	// Mechanism is PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
	Mechanism, User, Password string
	CAFile, CertFile, KeyFile string
}

// Config describes a cluster and an account.
type Config struct {
	End     End
	Brokers []string
	Feed    string
	Security
	// Timeout is how long a broker may leave a request unanswered.
	Timeout time.Duration
}

// Cluster makes clients of one cluster.
type Cluster struct {
	// Brokers lists those of the URL.
	Brokers string
	end     End
	options []kgo.Opt
}

// New checks the configuration. It does not connect.
func New(config Config) (*Cluster, error) {
	options, err := config.clientOptions()
	return &Cluster{strings.Join(config.Brokers, ","), config.End, options}, err
}

// NewClient returns a client with these options too.
func (c *Cluster) NewClient(options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(slices.Concat(c.options, options)...)
	if err != nil {
		return nil, change.Configf("set up the Kafka client: %w", err)
	}
	return client, nil
}

// ParseURL returns the brokers of kafka://[user:password@]host[:port][,host[:port]]..., and takes any account from it.
func (c *Security) ParseURL(end End, url string) ([]string, error) {
	// A URL has one host, so the others are set aside first.
	hostsStart := strings.LastIndex(url, "@") + 1
	first, others, _ := strings.Cut(strings.TrimSuffix(url[hostsStart:], "/"), ",")
	urls := []string{url[:hostsStart] + first}
	for host := range strings.FieldsFuncSeq(others, func(r rune) bool { return r == ',' || r == ' ' }) {
		urls = append(urls, "kafka://"+strings.TrimPrefix(host, "kafka://"))
	}
	var brokers []string
	for _, raw := range urls {
		u, err := secret.ParseURL(raw)
		if err != nil {
			return nil, change.Configf("%s: %w", end.flag, err)
		}
		if u.Hostname() == "" || u.Path != "" || u.RawQuery != "" {
			return nil, change.Configf("%s: write it as %s", end.flag, end.form)
		}
		port := cmp.Or(u.Port(), "9092")
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return nil, change.Configf("%s: a broker's port is out of range: give one from 1 to 65535", end.flag)
		}
		brokers = append(brokers, net.JoinHostPort(u.Hostname(), port))
		if u.User != nil {
			c.User = u.User.Username()
			if password, given := u.User.Password(); given {
				c.Password = password
			}
		}
	}
	return brokers, nil
}

func (c *Config) clientOptions() ([]kgo.Opt, error) {
	// One silent broker must leave time to try the next.
	attempt := max(c.Timeout/3, time.Second)
	options := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...), kgo.ClientID("tailrace-" + c.Feed), kgo.DisableClientMetrics(),
		kgo.DialTimeout(attempt), kgo.RequestTimeoutOverhead(attempt), kgo.RetryTimeout(c.Timeout), kgo.RequestRetries(1000),
		// A new topic or coordinator is ready within milliseconds; the defaults would wait seconds for it.
		kgo.MetadataMinAge(20 * time.Millisecond), kgo.ConcurrentTransactionsBackoff(2 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(time.Duration(tries*tries)*5*time.Millisecond, time.Second) }),
	}
	hasFiles, hasUser := c.CAFile+c.CertFile+c.KeyFile != "", c.User != ""
	useTLS, useSASL := strings.HasSuffix(c.Protocol, "SSL"), strings.HasPrefix(c.Protocol, "SASL")
	if c.Protocol == "" {
		useTLS, useSASL = hasFiles, hasUser || c.Mechanism != ""
	}
	switch {
	case hasFiles && !useTLS, (hasUser || c.Mechanism != "") && !useSASL:
		return nil, change.Configf("%ssecurity.protocol=%s has no use for the user, mechanism or certificates given: use SASL_SSL, SASL_PLAINTEXT or SSL", c.End.Prefix, c.Protocol)
	case useSASL && (!hasUser || c.Password == ""):
		return nil, change.Configf("SASL needs a user and a password: give kafka://USER@host:port and set %s", c.End.PasswordVariable)
	case useSASL:
		options = append(options, kgo.SASL(c.mechanism()))
	}
	if useTLS {
		config, err := tlsfiles.Load(c.CAFile, c.CertFile, c.KeyFile)
		if err != nil {
			return nil, change.Configf("TLS for Kafka: %w", err)
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	return options, nil
}

func (c *Config) mechanism() sasl.Mechanism {
	switch account := (scram.Auth{User: c.User, Pass: c.Password}); c.Mechanism {
	case "SCRAM-SHA-256":
		return account.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return account.AsSha512Mechanism()
	}
	return plain.Auth{User: c.User, Pass: c.Password}.AsMechanism()
}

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

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/secret"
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
	login   *login
}

// New checks the configuration. It does not connect.
func New(config Config) (*Cluster, error) {
	// One silent broker must leave time to try the next.
	attempt := max(config.Timeout/3, time.Second)
	login := &login{given: config.Security, end: config.End, timeout: attempt}
	security, err := login.options(config.Brokers)
	return &Cluster{strings.Join(config.Brokers, ","), config.End, append(config.clientOptions(attempt), security...), login}, err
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
	}
	c.TakeAccount(url)
	return brokers, nil
}

// TakeAccount takes the user and the password of a URL that has them.
func (c *Security) TakeAccount(url string) {
	u, err := secret.ParseURL(url[:strings.LastIndex(url, "@")+1] + "host")
	if err != nil || u.User == nil {
		return
	}
	c.User = u.User.Username()
	if password, given := u.User.Password(); given {
		c.Password = password
	}
}

func (c *Config) clientOptions(attempt time.Duration) []kgo.Opt {
	return []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...), kgo.ClientID("tailrace-" + c.Feed), kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(attempt), kgo.RetryTimeout(c.Timeout), kgo.RequestRetries(1000),
		// A new topic or coordinator is ready within milliseconds; the defaults would wait seconds for it.
		kgo.MetadataMinAge(20 * time.Millisecond), kgo.ConcurrentTransactionsBackoff(2 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(time.Duration(tries*tries)*5*time.Millisecond, time.Second) }),
	}
}

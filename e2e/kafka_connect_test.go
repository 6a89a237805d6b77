package e2e

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestKafkaSecurity(t *testing.T) {
	broker, stranger := sharedSecureKafka(t), own(testserver.NewCertificates())(t)
	certificates := broker.certificates
	const user, password, wrong = testserver.KafkaUser, testserver.KafkaPassword, "not-the-password"
	account, wrongAccount := user+":"+password+"@", user+":"+wrong+"@"
	authority := " ssl.ca.location=" + certificates.CA
	identity := func(c *testserver.Certificates) string {
		return " ssl.certificate.location=" + c.Cert + " ssl.key.location=" + c.Key
	}
	f, delivered := kafkaFeed(idTable(newDatabase(t, sharedMySQL(t))), broker.Addr()).catchUp(), 0
	f.env = []string{"KAFKA_PASSWORD=" + password}
	// A case with no fix must work. The timeout is longer than the test's patience, so none may wait for it.
	for name, c := range map[string]struct{ address, options, fix string }{
		"TLS with a client certificate":      {broker.SSLAddr, authority + identity(certificates), ""},
		"PLAIN":                              {account + broker.SASLAddr, "", ""},
		"SCRAM-SHA-256 from the environment": {user + "@" + broker.SASLAddr, "sasl.mechanism=SCRAM-SHA-256", ""},
		"SCRAM-SHA-512 over TLS":             {broker.SASLSSLAddr, "sasl.mechanism=SCRAM-SHA-512 sasl.username=" + user + " sasl.password=" + password + authority, ""},
		"JKS stores":                         {broker.SSLAddr, broker.stores(), ""},

		"wrong store password":         {broker.SSLAddr, broker.stores() + " ssl.keystore.password=" + wrong, "the store's password"},
		"wrong PLAIN password":         {wrongAccount + broker.SASLAddr, "", "the password"},
		"wrong SCRAM-SHA-256 password": {wrongAccount + broker.SASLAddr, "sasl.mechanism=SCRAM-SHA-256", "the password"},
		"wrong SCRAM-SHA-512 password": {wrongAccount + broker.SASLSSLAddr, "sasl.mechanism=SCRAM-SHA-512" + authority, "the password"},
		"wrong authority":              {account + broker.SASLSSLAddr, "ssl.ca.location=" + stranger.CA, "ssl.ca.location"},
		"no authority":                 {account + broker.SASLSSLAddr, "security.protocol=SASL_SSL", "ssl.ca.location"},
		"missing authority file":       {account + broker.SASLSSLAddr, authority + ".missing", "no such file"},
		"no client certificate":        {broker.SSLAddr, authority, "ssl.certificate.location"},
		"wrong client certificate":     {broker.SSLAddr, authority + identity(stranger), "ssl.certificate.location"},
		"plaintext to TLS":             {broker.SSLAddr, "", "security.protocol"},
		"plaintext to SASL":            {broker.SASLAddr, "", "security.protocol"},
		"SASL to plaintext":            {account + broker.Addr(), "", "security.protocol"},
		"SASL to SASL over TLS":        {account + broker.SASLSSLAddr, "", "security.protocol"},
		"TLS to plaintext":             {broker.Addr(), authority, "security.protocol"},
		"TLS to SASL over TLS":         {broker.SASLSSLAddr, authority, "security.protocol"},
		"an account but no SASL":       {account + broker.SASLAddr, "security.protocol=PLAINTEXT", "SASL_PLAINTEXT"},
		"a mechanism but no SASL":      {broker.SSLAddr, "security.protocol=SSL sasl.mechanism=PLAIN", "SASL_SSL"},
		"SASL but no account":          {broker.SASLAddr, "security.protocol=SASL_PLAINTEXT", "needs a user"},
	} {
		t.Run(name, func(t *testing.T) {
			f := *f
			f.t, f.to = t, "kafka://"+c.address
			if c.fix == "" {
				delivered++
				f.db.insertIDs(delivered, delivered)
			}
			p := f.attempt(withOptions(c.options + " timeout=5m")...)
			switch {
			case c.fix == "":
				p.exits(0)
				f.expect(inserted(1, delivered)...)
			case c.fix == "security.protocol" && kafkaHasHungUp(p): // which a broker that is restarting does too
				p.exits(1, c.fix)
			default:
				p.exits(2, c.fix)
			}
			if output := p.stdout.String() + p.stderr.String(); strings.Contains(output, password) || strings.Contains(output, wrong) {
				t.Errorf("the password is in the output:\n%s", output)
			}
		})
	}
}

func kafkaHasHungUp(p *process) bool {
	select {
	case <-p.done:
	case <-time.After(patience):
	}
	return strings.Contains(p.stderr.String(), "broker closed")
}

func TestKafkaAddressWithNoBroker(t *testing.T) {
	f, address := kafkaFeed(idTable(newDatabase(t, sharedMySQL(t))), ""), closedAddress(t)
	f.to = "kafka://" + address
	f.attempt("--with", "timeout=5m").exits(1, "connection refused", "check that the brokers at "+address)
	f.drop().exits(1, "connection refused")
}

func TestKafkaAdvertisedAddressThatCannotBeReachedIsNamed(t *testing.T) {
	f, cluster := faultyKafkaFeed(t, nil)
	advertised := netip.MustParseAddrPort(closedAddress(t))
	cluster.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		response.Brokers = []kmsg.MetadataResponseBroker{{Host: advertised.Addr().String(), Port: int32(advertised.Port())}}
		return response, nil, true
	})
	f.attempt("--with", "timeout=5m").exits(1, advertised.String(), "connection refused", "advertised.listeners")
}

func TestKafkaWithoutTransactionsServesOnlyAtLeastOnce(t *testing.T) {
	// These are a stock broker's settings.
	broker := own(testserver.StartKafka(testserver.KafkaOptions{Properties: testserver.Properties{
		"transaction.state.log.replication.factor": "3", "transaction.state.log.min.isr": "2",
	}}))(t)
	f := kafkaFeed(idTable(newDatabase(t, sharedMySQL(t))), broker.Addr())
	f.attempt("--with", "timeout=5m").exits(2, "transaction.state.log.replication.factor is 3", "delivery=at-least-once")
	f.flags = withOptions("delivery=at-least-once")
	f.catchUp().db.insertIDs(1, 3)
	f.catchUp().expect(inserted(1, 3)...)
	f.drop().exits(0)
}

package main

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/internal/kafkaclient"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
)

// renew returns the feed with its secrets as they are now, and sets these options from it.
func (s *settings) renew(options ...option) (feedFlags, error) {
	f, err := s.current()
	if err != nil {
		return f, change.Transientf("read the secrets again: %w", err)
	}
	for _, pair := range f.With {
		key, text, _ := cutOption(pair)
		if i := indexOfOption(options, key); i >= 0 && options[i].value.set(text) != nil {
			return f, change.TransientConfigf("--with %s now has a value that it cannot take: write %s", options[i].key, options[i].value.form)
		}
	}
	return f, nil
}

func (s *settings) renewFrom() (string, error) {
	f, err := s.renew()
	return f.From, err
}

func (s *settings) renewTo() (string, error) {
	f, err := s.renew()
	return f.To, err
}

func indexOfOption(options []option, key string) int {
	return slices.IndexFunc(options, func(o option) bool { return o.key == key })
}

// credential reads one from the environment.
func (s *settings) credential(variable string) string { return strings.TrimSpace(s.getenv(variable)) }

// renewing gives one end's settings for Kafka that end's variable, and a way to read its secrets again.
func (s *settings) renewing(c kafkaclient.Security, end kafkaclient.End) kafkaclient.Security {
	if c.DefaultPassword = s.getenv(end.PasswordVariable); s.current == nil { // settings that are no feed's
		return c
	}
	c.Renew = func() (now kafkaclient.Security, _ error) {
		var ofHistory kafkaclient.Security
		f, err := s.renew(append(securityOptions(&now, end.Prefix, ""), securityOptions(&ofHistory, definition.HistoryLogin, "")...)...)
		url := f.From
		if end == kafkaclient.Sink {
			now, url = orHistorys(now, ofHistory), f.To
		}
		now.TakeAccount(url)
		now.DefaultPassword = s.getenv(end.PasswordVariable)
		return now, err
	}
	return c
}

// orHistorys takes the schema history's login whole, and only for a sink that is given no part of another.
func orHistorys(own, ofHistory kafkaclient.Security) kafkaclient.Security {
	if reflect.ValueOf(own).IsZero() {
		return ofHistory
	}
	return own
}

// securityOptions have the names of Kafka's Java client, and of librdkafka.
func securityOptions(c *kafkaclient.Security, prefix, only string) []option {
	options := append([]option{
		{"security.protocol", only, oneOf(&c.Protocol, "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL").byDefault("what the other options imply"),
			"How brokers are reached. A user or a mechanism implies SASL, and a certificate, OAUTHBEARER or MSK IAM implies TLS."},
		{"sasl.mechanism", only, oneOf(&c.Mechanism, "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", kafkaclient.OAuth, kafkaclient.MSKIAM).byDefault("`PLAIN`"),
			"How to log in."},
		{"sasl.username", only, text(&c.User, "USER").byDefault("the URL's"),
			"The user."},
		{"sasl.password", only, text(&c.Password, "PASSWORD").byDefault("the URL's, or a variable"),
			"The password. The variable is `KAFKA_PASSWORD`, with `SOURCE_` before it for a Kafka source."},
		{"sasl.jaas.config", only, parsed("ENTRY", &c.JAAS, kafkaclient.ParseJAAS),
			"One entry for `PlainLoginModule`, `ScramLoginModule`, `OAuthBearerLoginModule` or `IAMLoginModule`. The other options override it."},
		{"sasl.login.callback.handler.class", only, callbackHandler(&c.Amazon),
			"Kafka's or Strimzi's class for OAuth, or Amazon's for IAM. Their work is built in, and any other is an error."},
		{"sasl.client.callback.handler.class", only, callbackHandler(&c.Amazon),
			"The same, under the name that Amazon's library uses."},
		{"sasl.oauthbearer.token.endpoint.url", only, text(&c.Token.Endpoint, "URL"),
			"Grants tokens for client credentials. `file:PATH` reads a token that another program keeps fresh."},
		{"sasl.oauthbearer.client.credentials.client.id", only, text(&c.Token.ClientID, "ID"),
			"The OAuth client."},
		{"sasl.oauthbearer.client.credentials.client.secret", only, text(&c.Token.ClientSecret, "SECRET"),
			"Its secret."},
		{"sasl.oauthbearer.scope", only, text(&c.Token.Scope, "SCOPE"),
			"The scope to ask for."},
		{"https.ca.location", only, text(&c.Token.CAFile, "FILE").byDefault("the system's"),
			"The authority of the token endpoint's certificate."},
	}, storeOptions(&c.Files, only)...)
	return withPrefix(prefix, options)
}

// callbackHandler takes the classes whose work is built in.
func callbackHandler(amazon *bool) value {
	return custom("CLASS", func(class string) error {
		switch class[strings.LastIndex(class, ".")+1:] {
		case "IAMOAuthBearerLoginCallbackHandler":
			*amazon = true
		case "IAMClientCallbackHandler", "OAuthBearerLoginCallbackHandler", "JaasClientOauthLoginCallbackHandler":
		default:
			return explainf("Tailrace cannot run this class: have another program keep a token in a file, and give sasl.oauthbearer.token.endpoint.url=file:PATH")
		}
		return nil
	})
}

// tlsOptions have librdkafka's names.
func tlsOptions(only string, ca, cert, key *string) []option {
	return []option{
		{"ssl.ca.location", only, text(ca, "FILE").byDefault("the system's"),
			"The authority to trust."},
		{"ssl.certificate.location", only, text(cert, "FILE"),
			"The client's certificate."},
		{"ssl.key.location", only, text(key, "FILE"),
			"The client's key."},
	}
}

// storeOptions adds Java's.
func storeOptions(f *tlsfiles.Files, only string) []option {
	kind := oneOf(new(string), "JKS", "PKCS12", "PEM") // The content tells.
	return append(tlsOptions(only, &f.CAFile, &f.CertFile, &f.KeyFile), []option{
		{"ssl.key.password", only, text(&f.KeyPassword, "PASSWORD"),
			"The key's own password, in a JKS store or an encrypted file."},
		{"ssl.keystore.location", only, text(&f.Keystore, "FILE"),
			"A store with the client's certificate and key."},
		{"ssl.keystore.password", only, text(&f.KeystorePassword, "PASSWORD"),
			"The key store's password. A PKCS #12 store holds one key, under this password."},
		{"ssl.keystore.type", only, kind,
			"Not needed: the file's content tells."},
		{"ssl.keystore.certificate.chain", only, text(&f.Chain, "PEM"),
			"The client's certificates, as text."},
		{"ssl.keystore.key", only, text(&f.Key, "PEM"),
			"The client's key, as text."},
		{"ssl.truststore.location", only, text(&f.Truststore, "FILE").byDefault("the system's"),
			"A store with the authorities to trust."},
		{"ssl.truststore.password", only, text(&f.TruststorePassword, "PASSWORD"),
			"The trust store's password. A JKS store needs none."},
		{"ssl.truststore.type", only, kind,
			"Not needed: the file's content tells."},
		{"ssl.truststore.certificates", only, text(&f.Authorities, "PEM"),
			"The authorities to trust, as text."},
		{"ssl.endpoint.identification.algorithm", only, custom("https|none", func(text string) error {
			if text == "" {
				text = "none"
			}
			return either(&f.AnyHost, "https", "none").set(text)
		}).byDefault("`https`"),
			"`none`, or nothing, checks the authority and not the host's name."},
	}...)
}

func withPrefix(prefix string, options []option) []option {
	for i := range options {
		options[i].key = prefix + options[i].key
	}
	return options
}

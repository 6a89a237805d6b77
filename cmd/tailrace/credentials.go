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
		key, text, hasValue := cutOption(pair)
		if !hasValue {
			text = "true"
		}
		if i := indexOfOption(options, key); i >= 0 && options[i].value.set(strings.TrimSpace(text)) != nil {
			return f, change.Transientf("%w", change.Configf("--with %s now has a value that it cannot take: write %s", options[i].key, options[i].value.form))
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
	return slices.IndexFunc(options, func(o option) bool { return o.key == strings.TrimSpace(key) })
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
		{"security.protocol", only, oneOf(&c.Protocol, "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")},
		{"sasl.mechanism", only, oneOf(&c.Mechanism, "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", kafkaclient.OAuth, kafkaclient.MSKIAM)},
		{"sasl.username", only, text(&c.User, "USER")},
		{"sasl.password", only, text(&c.Password, "PASSWORD")},
		{"sasl.jaas.config", only, parsed("ENTRY", &c.JAAS, kafkaclient.ParseJAAS)},
		{"sasl.login.callback.handler.class", only, callbackHandler(&c.Amazon)},
		{"sasl.client.callback.handler.class", only, callbackHandler(&c.Amazon)},
		{"sasl.oauthbearer.token.endpoint.url", only, text(&c.Token.Endpoint, "URL")},
		{"sasl.oauthbearer.client.credentials.client.id", only, text(&c.Token.ClientID, "ID")},
		{"sasl.oauthbearer.client.credentials.client.secret", only, text(&c.Token.ClientSecret, "SECRET")},
		{"sasl.oauthbearer.scope", only, text(&c.Token.Scope, "SCOPE")},
		{"https.ca.location", only, text(&c.Token.CAFile, "FILE")},
	}, storeOptions(&c.Files, only)...)
	return withPrefix(prefix, options)
}

// callbackHandler takes the classes whose work is built in.
func callbackHandler(amazon *bool) value {
	return value{"CLASS", func(class string) error {
		switch class[strings.LastIndex(class, ".")+1:] {
		case "IAMOAuthBearerLoginCallbackHandler":
			*amazon = true
		case "IAMClientCallbackHandler", "OAuthBearerLoginCallbackHandler", "JaasClientOauthLoginCallbackHandler":
		default:
			return explainf("Tailrace cannot run this class: have another program keep a token in a file, and give sasl.oauthbearer.token.endpoint.url=file:PATH")
		}
		return nil
	}}
}

// tlsOptions have librdkafka's names.
func tlsOptions(only string, ca, cert, key *string) []option {
	return []option{
		{"ssl.ca.location", only, text(ca, "FILE")},
		{"ssl.certificate.location", only, text(cert, "FILE")},
		{"ssl.key.location", only, text(key, "FILE")},
	}
}

// storeOptions adds Java's.
func storeOptions(f *tlsfiles.Files, only string) []option {
	kind := oneOf(new(string), "JKS", "PKCS12", "PEM") // The content tells.
	return append(tlsOptions(only, &f.CAFile, &f.CertFile, &f.KeyFile), []option{
		{"ssl.key.password", only, text(&f.KeyPassword, "PASSWORD")},
		{"ssl.keystore.location", only, text(&f.Keystore, "FILE")},
		{"ssl.keystore.password", only, text(&f.KeystorePassword, "PASSWORD")},
		{"ssl.keystore.type", only, kind},
		{"ssl.keystore.certificate.chain", only, text(&f.Chain, "PEM")},
		{"ssl.keystore.key", only, text(&f.Key, "PEM")},
		{"ssl.truststore.location", only, text(&f.Truststore, "FILE")},
		{"ssl.truststore.password", only, text(&f.TruststorePassword, "PASSWORD")},
		{"ssl.truststore.type", only, kind},
		{"ssl.truststore.certificates", only, text(&f.Authorities, "PEM")},
		{"ssl.endpoint.identification.algorithm", only, value{"https|none", func(text string) error {
			if text == "" { // as Java writes it
				text = "none"
			}
			return either(&f.AnyHost, "https", "none").set(text)
		}}},
	}...)
}

func withPrefix(prefix string, options []option) []option {
	for i := range options {
		options[i].key = prefix + options[i].key
	}
	return options
}

package definition

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// HistoryLogin begins the options with which a feed logs in to its brokers if it is given no others. Many connectors
// have only those, since the worker has the producer's.
const HistoryLogin = "schema.history.internal.producer."

const hostCheck = "ssl.endpoint.identification.algorithm"

var (
	tlsProperties = strings.Fields(hostCheck + ` ssl.key.password ssl.keystore.location ssl.keystore.password ssl.keystore.type ssl.keystore.key
		ssl.keystore.certificate.chain ssl.truststore.location ssl.truststore.password ssl.truststore.type ssl.truststore.certificates`)
	saslProperties = strings.Fields(`sasl.mechanism sasl.jaas.config sasl.login.callback.handler.class sasl.client.callback.handler.class
		sasl.oauthbearer.token.endpoint.url sasl.oauthbearer.scope sasl.oauthbearer.client.credentials.client.id sasl.oauthbearer.client.credentials.client.secret`)
	loginTuning = regexp.MustCompile(`(^|\.)(ssl\.(protocol|enabled\.protocols|cipher\.suites|provider|(key|trust)manager\.algorithm|secure\.random\.implementation)|` +
		`sasl\.(login\.(refresh|retry|connect|read)\..*|oauthbearer\.(header\.urlencode|(scope|sub)\.claim\.name)))$`)
)

// login passes on how the producer, and that of the schema history, log in.
func (t *translation) login() {
	t.kafkaLogin("", producerPrefixes...)
	t.kafkaLogin(HistoryLogin, HistoryLogin, "database.history.producer.")
	for key := range t.properties {
		if loginTuning.MatchString(key) {
			t.ignore(key)
		}
	}
}

// kafkaLogin takes each property from the first prefix that has it. As in Java, the protocol says which of them count.
func (t *translation) kafkaLogin(optionPrefix string, prefixes ...string) {
	find := func(name string) string {
		var keys []string
		for _, prefix := range prefixes {
			if t.has(prefix + name) {
				keys = append(keys, prefix+name)
			}
		}
		t.ignore(keys[min(1, len(keys)):]...)
		return cmp.Or(cmp.Or(keys...), prefixes[0]+name)
	}
	protocol := strings.ToUpper(cmp.Or(t.value(find("security.protocol")), "SASL_SSL"))
	for _, name := range slices.Concat([]string{"security.protocol"}, tlsProperties, saslProperties) {
		family, _, _ := strings.Cut(strings.ToUpper(name), ".")
		if key := find(name); family != "SECURITY" && !strings.Contains(protocol, family) {
			t.ignore(key)
		} else if value := t.loginProperty(key); value != "" {
			t.option(optionPrefix+name, value, key)
		}
	}
}

// loginProperty spells out the empty value with which Java turns off the check of a host's name.
func (t *translation) loginProperty(key string) string {
	if t.has(key) && t.raw(key) == "" && strings.HasSuffix(key, hostCheck) {
		return "none"
	}
	return t.raw(key)
}

// registryTLS lists a converter's properties for TLS, which are options of the same names.
func registryTLS() (names []string) {
	for _, name := range tlsProperties {
		names = append(names, "schema.registry."+name)
	}
	return names
}

package main

import (
	"cmp"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/format/debezium"
)

// encoding is how a part of a message is written. If it is empty, that part follows the option encoding.
type encoding string

const (
	encodingJSON encoding = "json"
	encodingAvro encoding = "avro"
)

func encodingOf(target *encoding) value { return oneOf(target, encodingJSON, encodingAvro) }

// avroSettings is the options of a format that can be written in Avro.
type avroSettings struct {
	encoding encoding
	registry avro.RegistryConfig
	// urlKey is the name under which the registry's URL was given.
	urlKey string
}

// options takes the names that the format's own users have for schema.registry.url.
func (a *avroSettings) options(urlNames ...string) []option {
	r := &a.registry
	options := []option{{"encoding", "", encodingOf(&a.encoding).byDefault("`json`"),
		"How keys and values are encoded."}}
	meaning := "The schema registry. Several are tried in turn."
	for _, name := range slices.Insert(urlNames, 0, "schema.registry.url") {
		options = append(options, option{name, "", custom("URL,…", func(urls string) error {
			a.urlKey = name
			return text(&r.URLs, "").set(urls)
		}), meaning})
		meaning = "Another name for `schema.registry.url`."
	}
	return slices.Concat(options, registryLogin(r, ""), []option{
		{"auto.register.schemas", "", either(&r.LookUpOnly, "true", "false"),
			"Whether new schemas are registered, or only looked up."},
	})
}

func registryLogin(r *avro.RegistryConfig, only string) []option {
	return append(withPrefix("schema.registry.", storeOptions(&r.Files, only)), option{"basic.auth.user.info", only, text(&r.UserInfo, "USER:PASSWORD").byDefault("a variable"),
		"The registry's account. The variable is `SCHEMA_REGISTRY_USER_INFO`, with `SOURCE_` before it for a Kafka source."})
}

// uses reports whether a part of a message is Avro.
func (a *avroSettings) uses(part encoding) bool { return cmp.Or(part, a.encoding) == encodingAvro }

// newRegistry returns nil unless something is Avro. With binaryValues, the value has no place for what is said in headers.
func (a *avroSettings) newRegistry(s *settings, needed, binaryValues bool) (*avro.Registry, error) {
	switch c := a.registry; {
	case !needed && c != avro.RegistryConfig{}:
		return nil, change.Configf("the schema registry's options have no use without Avro: add --with encoding=avro, or leave them out")
	case !needed:
		return nil, nil
	case c.URLs == "":
		return nil, change.Configf("Avro needs a schema registry: add --with schema.registry.url=URL")
	case binaryValues && s.valuesOnly:
		return nil, change.Configf("Avro names a row's unlogged columns in headers, which these lines do not have: add --with lines=records")
	default:
		s.inAvro, c.Timeout, c.UserInfo = true, s.timeout, cmp.Or(c.UserInfo, s.getenv("SCHEMA_REGISTRY_USER_INFO"))
		return s.renewingRegistry(c, "", a.urlKey)
	}
}

// renewingRegistry takes the prefix of its options, and the key of its URL.
func (s *settings) renewingRegistry(c avro.RegistryConfig, prefix, urlKey string) (*avro.Registry, error) {
	registry, err := avro.NewRegistry(c)
	if err != nil {
		return nil, err
	}
	registry.Renew = func() (avro.RegistryConfig, error) {
		now := c
		_, err := s.renew(withPrefix(prefix, append(registryLogin(&now, ""), option{key: urlKey, value: text(&now.URLs, "URL,…")}))...)
		return now, err
	}
	return registry, nil
}

// envelopeEncodings is Avro's options for the formats that have Debezium's envelope.
type envelopeEncodings struct {
	avroSettings
	keys, values, envelopes encoding
}

func (a *envelopeEncodings) options(urlNames ...string) []option {
	return append(a.avroSettings.options(urlNames...), option{"key.encoding", "", encodingOf(&a.keys).byDefault("as `encoding`"),
		"How keys are encoded."})
}

func (a *envelopeEncodings) apply(s *settings, f *debezium.Config) (err error) {
	f.Avro = debezium.Avro{Keys: a.uses(a.keys), Values: a.uses(a.values)}
	binary := f.Avro.Values
	if f.CloudEvents != nil {
		f.Avro.Envelopes = a.uses(a.envelopes) && !f.CloudEvents.Binary
		binary = f.Avro.Envelopes
	}
	f.Avro.Registry, err = a.newRegistry(s, f.Avro != debezium.Avro{}, binary)
	if s.rehearsal != nil && f.CloudEvents == nil {
		s.rehearsal.avro = f.Avro
	}
	return err
}

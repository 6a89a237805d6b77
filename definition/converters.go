package definition

import (
	"cmp"
	"slices"
	"strings"
)

// Converters has the names that options give to the classes of converters.
var Converters = map[string]string{
	"org.apache.kafka.connect.json.JsonConverter": "json", "org.apache.kafka.connect.storage.StringConverter": "string",
	"org.apache.kafka.connect.converters.ByteArrayConverter": "binary", "io.debezium.converters.BinaryDataConverter": "binary",
	"io.debezium.converters.ByteArrayConverter":            "binary",
	"org.apache.kafka.connect.converters.IntegerConverter": "integer", "org.apache.kafka.connect.converters.LongConverter": "long",
	"org.apache.kafka.connect.storage.SimpleHeaderConverter": "simple",
	"io.confluent.connect.avro.AvroConverter":                "avro", "io.debezium.converters.CloudEventsConverter": "cloudevents",
}

// converterOf returns a converter's name, or "" where the connector leaves it to its worker.
func (t *translation) converterOf(key string, choices ...string) string {
	class := t.value(key)
	for full, name := range Converters { // Kafka Connect takes a class without its package too
		if class != "" && strings.HasSuffix("."+full, "."+class) && slices.Contains(choices, name) {
			return name
		}
	}
	switch {
	case strings.Contains(class, "apicurio") && strings.HasSuffix(class, "AvroConverter"):
		t.fail(key, "Apicurio's own framing is not supported: use io.confluent.connect.avro.AvroConverter, with the registry's /apis/ccompat/v7 as schema.registry.url")
	case class != "":
		t.fail(key, "Tailrace has no such converter here: it has %s", strings.Join(choices, ", "))
	case t.under(key+".") != nil:
		t.note("Kafka Connect heeds %s.* only beside %[1]s, so they are ignored here too: add %[1]s if the worker's own is set up that way", key)
	}
	t.ignore(t.under(key + ".")...)
	return ""
}

func (t *translation) converters() {
	keys := t.converterOf("key.converter", "json", "avro", "string", "integer", "long", "binary")
	values := t.converterOf("value.converter", "json", "avro", "string", "integer", "long", "binary", "cloudevents")
	if keys == "" || values == "" {
		t.note("A converter that the connector leaves to its worker is taken to be JSON with schemas: if the worker has another, add key.converter and value.converter")
	}
	t.converter("key.converter", keys)
	t.converter("value.converter", values)
	if values == "avro" {
		t.option("encoding", "avro", "value.converter")
	}
	switch {
	case keys == "avro" && values != "avro":
		t.option("key.encoding", "avro", "key.converter")
	case keys != "avro" && values == "avro":
		t.option("key.encoding", "json", "key.converter")
	}
}

func (t *translation) converter(key, name string) {
	prefix := key + "."
	t.ignore(prefix+"plugin.version", prefix+"replace.null.with.default", prefix+"schemas.cache.size")
	switch name {
	case "":
		return
	case "json":
		t.pass(prefix + "schemas.enable")
		t.only(prefix+"decimal.format", "use decimal.handling.mode=string or double", "base64")
		t.ignore(prefix + "schema.registry.url")
		return
	case "avro":
		t.registry(prefix)
	case "cloudevents":
		t.cloudEvents(prefix)
	default:
		t.option(key, name, key)
		t.only(prefix+"converter.encoding", "", "utf-8", "utf8")
		t.ignore(append(t.under(prefix+"delegate.converter."), prefix+"schema.registry.url")...)
	}
	t.ignore(prefix + "schemas.enable")
}

// registry reads the properties of Confluent's converter. Keys and values share one registry.
func (t *translation) registry(prefix string) {
	t.required(prefix + "schema.registry.url")
	for _, name := range append(registryTLS(), "schema.registry.url", "basic.auth.user.info", "schema.registry.basic.auth.user.info", "auto.register.schemas") {
		option, value := strings.TrimPrefix(name, "schema.registry.basic"), t.loginProperty(prefix+name)
		if option != name {
			option = "basic" + option
		}
		switch earlier := t.Origins[option]; {
		case value == "" || slices.Contains(t.With, option+"="+value):
		case earlier != "":
			t.fail(prefix+name, "it differs from %s, and keys and values share one registry: give both the same", earlier)
		default:
			t.option(option, value, prefix+name)
		}
	}
	t.only(prefix+"basic.auth.credentials.source", "", "user_info", "url")
	t.only(prefix+"connect.meta.data", "", "true")
	for _, name := range []string{"enhanced.avro.schema.support", "use.latest.version", "scrub.invalid.names", "normalize.schemas"} {
		t.only(prefix+name, "", "false")
	}
	for _, name := range []string{"key.subject.name.strategy", "value.subject.name.strategy"} {
		t.only(prefix+name, "", "io.confluent.kafka.serializers.subject.TopicNameStrategy")
	}
	t.ignore(prefix+"schemas.cache.config", prefix+"max.schemas.per.subject", prefix+"ignore.default.for.nullables")
}

func (t *translation) cloudEvents(prefix string) {
	t.Format = "cloudevents"
	for _, name := range []string{"serializer.type", "data.serializer.type", "extension.attributes.enable", "schema.cloudevents.name"} {
		t.passAs(name, prefix+name)
	}
	t.option("json.schemas.enable", cmp.Or(t.raw(prefix+"json.schemas.enable"), "true"), prefix+"json.schemas.enable")
	if t.under(prefix+"avro.") != nil {
		t.registry(prefix + "avro.")
	}
	t.only(prefix+"metadata.source", "", "value,id:generate,type:generate,traceparent:header,dataSchemaName:generate")
}

func (t *translation) headerConverter(hasOutbox bool) {
	const key = "header.converter"
	if t.value(key) == "" || !hasOutbox {
		t.only(key, "", "org.apache.kafka.connect.storage.SimpleHeaderConverter")
		t.ignore(t.under(key + ".")...)
		return
	}
	name := t.converterOf(key, "simple", "json", "string", "binary")
	if t.option(key, cmp.Or(name, "simple"), key); name != "json" {
		t.ignore(key + ".schemas.enable")
	} else if t.choice(key+".schemas.enable", "true", "false") != t.choice("key.converter.schemas.enable", "true", "false") {
		t.fail(key+".schemas.enable", "JSON headers have schemas if keys do: make it the same as key.converter.schemas.enable")
	}
}

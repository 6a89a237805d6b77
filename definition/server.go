package definition

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// serverPrefixes turn Debezium Server's keys into Kafka Connect's.
var serverPrefixes = [][2]string{
	{"debezium.source.", ""},
	{"debezium.sink.kafka.producer.", "producer.override."},
	{"debezium.transforms", "transforms"},
	{"debezium.predicates", "predicates"},
	{"debezium.format.key", "key.converter"},
	{"debezium.format.value", "value.converter"},
	{"debezium.format.header", "header.converter"},
}

// serverFormats has the converter of each of its formats.
var serverFormats = map[string]string{
	"json": "JsonConverter", "jsonbytearray": "JsonConverter", "avro": "AvroConverter", "cloudevents": "CloudEventsConverter",
	"binary": "BinaryDataConverter", "simplestring": "StringConverter",
}

// adopt takes the properties, under Kafka Connect's keys.
func (t *translation) adopt(properties map[string]string) {
	t.properties = maps.Clone(properties)
	if t.embedded = t.under("debezium.source.") != nil; !t.embedded {
		return
	}
	clear(t.properties)
	properties = inProduction(properties)
	for key, value := range properties {
		for _, parts := range expression.FindAllStringSubmatch(value, -1) { // a property that others quote is not a typo
			if _, isProperty := properties[parts[2]]; isProperty {
				t.asked[parts[2]] = true
			}
		}
		renamed := key
		for _, prefix := range serverPrefixes {
			if rest, has := strings.CutPrefix(key, prefix[0]); has {
				renamed = prefix[1] + rest
			}
		}
		t.properties[renamed], t.spelled[renamed] = convertExpressions(value, properties), key
	}
	for _, key := range t.under("debezium.format.") { // what is said of both
		for _, side := range []string{"key.converter.", "value.converter."} {
			if each := side + strings.TrimPrefix(key, "debezium.format."); t.spelled[each] == "" {
				t.properties[each], t.spelled[each] = t.properties[key], key
			}
		}
		delete(t.properties, key)
	}
	for _, key := range []string{"key.converter", "value.converter"} {
		format := cmp.Or(strings.ToLower(t.value(key)), "json")
		t.properties[key] = cmp.Or(serverFormats[format], format)
	}
	if t.only("header.converter", "", "json"); t.has("transforms") {
		t.note("Headers are written as under Kafka Connect, as plain text, where Debezium Server makes JSON of them")
	}
	delete(t.properties, "header.converter")
	if sink := t.value("debezium.sink.type"); sink != "kafka" && sink != "" {
		t.note("debezium.sink.type: only kafka is carried over, so --to says where to deliver")
		t.ignore(t.under("debezium.sink.")...)
	}
}

// inProduction applies Quarkus's default profile, and drops the others.
func inProduction(properties map[string]string) map[string]string {
	applied := maps.Clone(properties)
	for key, value := range properties {
		if plain, has := strings.CutPrefix(key, "%prod."); has {
			applied[plain] = value
		}
	}
	maps.DeleteFunc(applied, func(key, _ string) bool { return strings.HasPrefix(key, "%") })
	return applied
}

// respell returns a key as the file has it, or would.
func (t *translation) respell(key string) string {
	if spelled := t.spelled[key]; spelled != "" || !t.embedded || strings.HasPrefix(key, "debezium.") {
		return cmp.Or(spelled, key)
	}
	for _, prefix := range slices.Backward(serverPrefixes) {
		if rest, has := strings.CutPrefix(key, prefix[1]); has {
			return prefix[0] + rest
		}
	}
	return key
}

var (
	expression     = regexp.MustCompile(`(\\|\$)?\$\{([\w.-]+)(?::([^}]*))?\}`)
	notInAVariable = regexp.MustCompile(`\W`)
)

// convertExpressions turns Quarkus's ${NAME} and ${NAME:DEFAULT} into references, or into the property of that name.
func convertExpressions(value string, properties map[string]string) string {
	return expression.ReplaceAllStringFunc(value, func(text string) string {
		parts := expression.FindStringSubmatch(text)
		escape, name := parts[1], parts[2]
		variable := strings.ToUpper(notInAVariable.ReplaceAllString(name, "_"))
		if !strings.ContainsAny(name, ".-") {
			variable = name
		}
		switch other, isProperty := properties[name]; {
		case escape != "":
			return text[1:]
		case reference.MatchString(text) || name == "routedByValue":
			return text
		case isProperty && len(other) < 1000:
			return convertExpressions(other, nil)
		case strings.Contains(text, ":"):
			return "${env:" + variable + ":-" + parts[3] + "}"
		}
		return "${env:" + variable + "}"
	})
}

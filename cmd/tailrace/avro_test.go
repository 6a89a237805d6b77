package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

func TestAvroOptionsThatCannotGoTogether(t *testing.T) {
	const registry, avro = " schema.registry.url=http://me:hunter2@127.0.0.1:1", " encoding=avro lines=records"
	for options, want := range map[string]string{
		"debezium" + avro + registry: "",
		"cloudevents data.serializer.type=avro avro.schema.registry.url=http://127.0.0.1:1": "",
		"ticdc schema-registry=http://127.0.0.1:1" + avro:                                   "",
		"cockroach format=avro lines=records confluent_schema_registry=http://127.0.0.1:1":  "",
		"json encoding=avro":                "applies only to --format debezium",
		"debezium" + avro:                   "needs a schema registry",
		"debezium" + registry:               "no use without Avro",
		"debezium encoding=avro" + registry: "lines=records",
		"debezium schema.registry.url=me:hunter2@127.0.0.1:1" + avro:             "must be http://",
		"debezium basic.auth.user.infos=me:hunter2":                              "did you mean basic.auth.user.info",
		"debezium schema.registry.ssl.ca.location=ca.pem" + avro + registry:      "write https://",
		"debezium outbox=events" + avro + registry:                               "an outbox cannot go with Avro",
		"cloudevents content.mode=binary":                                        "lines=records",
		"cloudevents content.mode=binary serializer.type=avro" + avro + registry: "has no envelope",
		"ticdc avro-enable-watermark":                                            "no use without Avro",
		"ticdc avro-enable-watermark" + avro + registry:                          "needs enable-tidb-extension",
		"cockroach envelope=row" + avro + registry:                               "envelope=row cannot go with encoding=avro",
		"cockroach avro_schema_prefix=p":                                         "no use without Avro",
	} {
		words := strings.Fields(options)
		flags := feedFlags{From: "postgres://127.0.0.1:1/db", To: "-", Format: words[0], With: words[1:], Start: "now"}
		_, err := flags.build()
		if (err == nil) != (want == "") || err != nil && (!errors.Is(err, change.ErrConfig) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: want %q, got %v", options, want, err)
		}
	}
}

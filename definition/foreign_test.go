package definition

import (
	"strings"
	"testing"
)

// A server shows all of a connector's properties, also those that the feed passes over or refuses.
func TestSecretsOfOtherPluginsAreMasked(t *testing.T) {
	for _, key := range strings.Fields(`
		debezium.sink.eventhubs.connectionstring schema.history.internal.azure.storage.account.connectionstring
		debezium.sink.pulsar.client.authParams debezium.sink.nats-jetstream.auth.jwt debezium.sink.nats-jetstream.auth.seed
		schema.history.internal.rocketmq.access.key offset.storage.jdbc.url offset.storage.jdbc.connection.url
		transforms.encrypt.secret transforms.encrypt.cipher_data_keys debezium.transforms.enrich.api.token predicates.p.vault.passphrase`) {
		if _, shown := MaskProperty(key, "hunter2"); shown != Hidden {
			t.Errorf("%s shows %s", key, shown)
		}
	}
	for _, key := range strings.Fields(`transforms.maskPassword.fields transforms.secret.header debezium.source.transforms.token.type
		snapshot.select.statement.overrides.public.api_tokens topic.creation.tokens.include message.key.columns`) {
		if _, shown := MaskProperty(key, "id"); shown != "id" {
			t.Errorf("%s shows %s", key, shown)
		}
	}
}

func TestPropertiesThatDebeziumIgnoresHaveAFix(t *testing.T) {
	for properties, want := range map[string]string{
		"auto.create.topics.enable=false":         "remove it",
		"topic.prefix=;database.server.name=shop": "topic.prefix: it is missing: Debezium 1 called it database.server.name",
	} {
		if _, faults := translate(properties); len(faults) != 1 || !strings.Contains(faults.Error(), want) {
			t.Errorf("%s gives %v, which should say %q", properties, faults, want)
		}
	}
}

package definition

import (
	"slices"
	"strings"
	"testing"
)

func TestAConnectorsCredentialsBecomeOptions(t *testing.T) {
	const mysql, postgres = "connector.class=MySql ", "connector.class=Postgres database.dbname=d "
	for _, c := range []struct{ properties, from, with string }{
		{mysql + "producer.override.sasl.jaas.config=${env:J} producer.sasl.jaas.config=other producer.security.protocol=SASL_SSL producer.ssl.protocol=TLSv1.3 " + hostCheck + "=",
			"", "security.protocol=SASL_SSL " + hostCheck + "=none sasl.jaas.config=${env:J}"},
		{mysql + "producer.override.security.protocol=SSL producer.override.sasl.mechanism=GSSAPI producer.override.ssl.keystore.location=/k",
			"", "security.protocol=SSL ssl.keystore.location=/k"},
		{mysql + HistoryLogin + "sasl.mechanism=AWS_MSK_IAM schema.history.internal.consumer.sasl.mechanism=AWS_MSK_IAM", "", HistoryLogin + "sasl.mechanism=AWS_MSK_IAM"},
		{mysql + "value.converter=io.confluent.connect.avro.AvroConverter value.converter.schema.registry.url=https://r value.converter.schema.registry.ssl.truststore.location=/t",
			"", "schema.registry.ssl.truststore.location=/t"},
		{mysql + "database.ssl.mode=verify_ca database.ssl.keystore=/k database.ssl.keystore.password=a&b", "ssl-mode=VERIFY_CA&ssl-keystore=/k&ssl-keystore-password=a%26b", ""},
		{mysql + "database.wrapperPlugins=failover,iam database.iamRegion=eu-west-1", "auth=aws-iam&aws-region=eu-west-1", ""},
		{postgres + "database.connection.factory.class=io.debezium.connector.postgresql.connection.PostgresAwsIamConnectionFactory", "auth=aws-iam", ""},
	} {
		for _, isServer := range []bool{false, true} {
			properties := map[string]string{}
			for pair := range strings.FieldsSeq(c.properties + " topic.prefix=p database.hostname=h database.user=u") {
				key, value, _ := strings.Cut(pair, "=")
				if rest, isProducers := strings.CutPrefix(key, "producer.override."); isServer && isProducers {
					key = "debezium.sink.kafka.producer." + rest
				} else if rest, isFormats := strings.CutPrefix(key, "value.converter"); isServer && isFormats {
					key, value = "debezium.format.value"+rest, strings.Replace(value, "io.confluent.connect.avro.AvroConverter", "avro", 1)
				} else if isServer {
					key = "debezium.source." + key
				}
				properties[key] = value
			}
			f, errs := Translate(properties, Local)
			with := slices.DeleteFunc(f.With, func(pair string) bool {
				return !strings.Contains(pair, "ssl.") && !strings.Contains(pair, "sasl.") && !strings.Contains(pair, "security.")
			})
			if _, query, _ := strings.Cut(f.From, "?"); errs != nil || query != c.from || strings.Join(with, " ") != c.with {
				t.Errorf("%v: got %s, %v, %v", properties, f.From, with, errs)
			}
		}
	}
}

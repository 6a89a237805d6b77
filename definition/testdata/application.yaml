# Headers are written as under Kafka Connect, as plain text, where Debezium Server makes JSON of them
# Tailrace has no use for these properties: debezium.sink.kafka.producer.key.serializer, quarkus.log.console.json
version: 1
name: tutorial
from: mysql://cdc:${env:DB_PASSWORD}@${env:DB_HOST:-localhost}:3306?ssl-mode=VERIFY_CA
to: kafka://a.example:9092,b.example:9092
format: debezium
start: now
with:
  topic.prefix: tutorial
  database.include.list: inventory
  skipped.operations: t
  key.converter.schemas.enable: true
  value.converter.schemas.enable: false
  route.topic.replacement: events.${routedByValue}
  transforms: outbox
  transforms.outbox.type: io.debezium.transforms.outbox.EventRouter
  connector.name: '*'
  offset.storage.file.filename: data/offsets.dat
  schema.history.internal.file.filename: data/history.dat

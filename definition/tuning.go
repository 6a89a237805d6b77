package definition

import (
	"slices"
	"strings"
)

// tuning lists the properties that change no message, and that Tailrace has no use for.
var tuning = strings.Fields(`
	tasks.max tasks.max.enforce config.action.reload connector.plugin.version exactly.once.support exactly.once.source.support
	transaction.boundary transaction.boundary.interval.ms group.id config.storage.topic status.storage.topic plugin.path plugin.discovery listeners
	config.storage.replication.factor status.storage.replication.factor offset.storage.replication.factor offset.storage.partitions
	offset.flush.interval.ms offset.flush.timeout.ms offset.commit.policy connector.client.config.override.policy task.shutdown.graceful.timeout.ms
	errors.log.enable errors.log.include.messages errors.retry.delay.max.ms errors.retry.delay.initial.ms errors.retry.timeout errors.tolerance errors.max.retries
	errors.deadletterqueue.topic.name errors.deadletterqueue.topic.replication.factor errors.deadletterqueue.context.headers.enable
	max.batch.size max.queue.size max.queue.size.in.bytes poll.interval.ms poll.dispatch.interval.ms query.fetch.size queue.provider.type
	retriable.restart.connector.wait.ms custom.retriable.exception executor.shutdown.timeout.ms connection.validation.timeout.ms streaming.delay.ms
	custom.metric.tags custom.sanitize.pattern statistics.metrics.enabled guardrail.collections.max guardrail.collections.limit.action topic.cache.size
	event.processing.failure.handling.mode event.converting.failure.handling.mode event.deserialization.failure.handling.mode inconsistent.schema.handling.mode
	snapshot.delay.ms snapshot.fetch.size snapshot.isolation.mode snapshot.lock.timeout.ms snapshot.locking.mode snapshot.locking.mode.custom.name
	snapshot.max.threads.multiplier legacy.snapshot.max.threads snapshot.tables.order.by.row.count snapshot.new.tables min.row.count.to.stream.results
	incremental.snapshot.chunk.size incremental.snapshot.allow.schema.changes incremental.snapshot.watermarking.strategy incremental.snapshot.enabled read.only
	signal.poll.interval.ms signal.emit.failure.backoff.ms signal.emit.failure.max.retries signal.file
	database.query.timeout.ms database.tcpKeepAlive database.initial.statements database.server.id database.server.id.offset database.server.name
	database.jdbc.driver database.protocol database.allowPublicKeyRetrieval database.connectionTimeZone database.serverTimezone database.characterEncoding
	driver.allowPublicKeyRetrieval driver.connectionTimeZone driver.serverTimezone driver.forceConnectionTimeZoneToSession database.ApplicationName driver.ApplicationName
	flush.lsn.source lsn.flush.mode lsn.flush.timeout.action lsn.flush.timeout.ms offset.mismatch.strategy schema.refresh.mode status.update.interval.ms
	slot.failover slot.max.retries slot.retry.delay.ms xmin.fetch.interval.ms
	binlog.buffer.size binlog.net.read.timeout binlog.net.write.timeout connect.keep.alive connect.keep.alive.interval.ms
	connect.keep.alive.max.reconnect.attempts connect.timeout.ms use.nongraceful.disconnect ddl.parser.type resolve.create.table.like.schema
	gtid.ignore.on.recovery gtid.new.channel.position gtid.source.filter.dml.events heartbeat.topics.prefix`)

var tuningPrefixes = strings.Fields(`
	internal. openlineage. memory.management. notification. signal.kafka. signal.consumer. config.providers admin. consumer. rest. record.processing. quarkus.
	debezium.sink.kafka.wait.`)

// producerTuning is what the feed's own batching, retries and transactions take the place of.
var producerTuning = strings.Fields(`
	acks batch.size buffer.memory linger.ms retries retry.backoff.ms retry.backoff.max.ms delivery.timeout.ms request.timeout.ms max.block.ms max.request.size
	max.in.flight.requests.per.connection enable.idempotence client.id client.rack client.dns.lookup connections.max.idle.ms metadata.max.age.ms metadata.max.idle.ms
	reconnect.backoff.ms reconnect.backoff.max.ms receive.buffer.bytes send.buffer.bytes transaction.timeout.ms transactional.id key.serializer value.serializer
	compression.gzip.level compression.lz4.level compression.zstd.level socket.connection.setup.timeout.ms socket.connection.setup.timeout.max.ms metric.reporters
	enable.metrics.push partitioner.adaptive.partitioning.enable partitioner.availability.timeout.ms`)

func isTuning(key string) bool {
	return slices.Contains(tuning, key) || slices.ContainsFunc(tuningPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// renamed has the properties of Debezium 1 whose absence would widen what is captured.
var renamed = map[string]string{
	"table.whitelist": "table.include.list", "table.blacklist": "table.exclude.list", "column.whitelist": "column.include.list", "column.blacklist": "column.exclude.list",
	"schema.whitelist": "schema.include.list", "schema.blacklist": "schema.exclude.list", "database.whitelist": "database.include.list", "database.blacklist": "database.exclude.list",
	"sanitize.field.names": "field.name.adjustment.mode", "truncate.handling.mode": "skipped.operations", "transaction.topic": "topic.transaction",
}

package definition

import (
	"cmp"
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

// only refuses a property unless it is empty or has one of the values that change nothing.
func (t *translation) only(key, instead string, harmless ...string) {
	value := t.value(key)
	if value == "" || slices.ContainsFunc(harmless, func(h string) bool { return strings.EqualFold(h, value) }) {
		return
	}
	what := "it"
	if harmless != nil {
		what = "any value but " + harmless[0]
	}
	t.fail(key, "%s changes what is sent, and is not supported: %s", what, cmp.Or(instead, "leave it out"))
}

// fixed checks the properties that Tailrace has only one way for.
func (t *translation) fixed() {
	const strategies = "io.debezium.schema."
	strategy, maker := strategies+"DefaultTopicNamingStrategy", map[string]string{"mysql": "mysql.MySql", "mariadb": "mariadb.MariaDb", "postgres": "postgresql.Postgres"}[t.server]
	if t.isPostgres() {
		strategy = strategies + "SchemaTopicNamingStrategy"
	}
	t.only("topic.naming.strategy", "name the topics with a RegexRouter", strategy)
	t.only("topic.delimiter", "name the topics with a RegexRouter", ".")
	t.only("sourceinfo.struct.maker", "", "io.debezium.connector."+maker+"SourceInfoStructMaker")
	t.only("transaction.metadata.factory", "", "io.debezium.pipeline.txmetadata.DefaultTransactionMetadataFactory")
	t.only("include.query", "", "false")
	t.only("table.ignore.builtin", "", "true")
	t.only("snapshot.query.mode", "", "select_all")
	t.only("post.processors", "leave it out; --with unlogged=lookup reads again the columns that were not logged")
	for _, key := range []string{"converters", "gtid.source.includes", "gtid.source.excludes", "slot.stream.params", "topic.heartbeat.name"} {
		t.only(key, "")
	}
	for _, list := range []string{"converters", "post.processors"} { // their own properties need no error each
		for name := range strings.SplitSeq(t.raw(list), ",") {
			if name = strings.TrimSpace(name); name != "" {
				t.ignore(slices.Concat(t.under(name+"."), t.under(list+"."))...)
			}
		}
	}
	for _, caveat := range [][2]string{
		{"heartbeat.action.query", "it is not run, since Tailrace never writes to the source; an idle feed lets go of the log without it"},
		{"replica.identity.autoset.values", "Tailrace alters no table; one that Debezium has not yet seen needs its REPLICA IDENTITY set by hand"},
		{"notification.enabled.channels", "no notifications are sent; `tailrace status --json` follows copies"},
	} {
		if t.raw(caveat[0]) != "" {
			t.note("%s: %s", t.respell(caveat[0]), caveat[1])
		}
	}
	if t.choice("slot.drop.on.stop", "false", "true") == "true" {
		t.note("%s: the slot stays when the feed stops, so that nothing is lost; `tailrace drop` removes it", t.respell("slot.drop.on.stop"))
	}
}

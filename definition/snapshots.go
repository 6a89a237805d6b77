package definition

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/tailrace-cdc/tailrace/format/chain"
)

func (t *translation) snapshots() {
	const key = "snapshot.mode"
	mode := t.choice(key, "initial", "initial_only", "no_data", "always", "when_needed", "recovery", "configuration_based", "never", "schema_only", "schema_only_recovery")
	if configured := t.configuredMode(); mode == "configuration_based" {
		mode = configured
	}
	switch mode {
	case "initial":
	case "initial_only", "always", "when_needed":
		t.option(key, mode, key)
	case "never":
		if t.Start = "earliest"; t.isPostgres() {
			t.Start = "now"
		}
	default: // a feed has its own history of schemas, so there is none to recover
		t.Start = "now"
	}
	t.pass("snapshot.max.threads", "snapshot.include.collection.list")
	t.selectOverrides()
	t.signals()
}

// configuredMode returns the mode that does what the properties of configuration_based say.
func (t *translation) configuredMode() string {
	const prefix = "snapshot.mode.configuration.based."
	on := func(name string) bool { return t.choice(prefix+name, "false", "true") == "true" }
	t.ignore(prefix+"snapshot.schema", prefix+"snapshot.on.schema.error")
	switch copies, streams, recopies := on("snapshot.data"), on("start.stream"), on("snapshot.on.data.error"); {
	case copies && streams && recopies:
		return "when_needed"
	case copies && streams:
		return "initial"
	case copies:
		return "initial_only"
	case !streams && strings.EqualFold(t.value("snapshot.mode"), "configuration_based"):
		t.fail("snapshot.mode", "the connector would neither copy nor stream: set %sstart.stream or %[1]ssnapshot.data", prefix)
	}
	return "no_data"
}

var plainSelect = regexp.MustCompile(`(?is)^select\s+\*\s+from\s+(\S+?)(?:\s+where\s+(.+?))?(?:\s+order\s+by\s+[^()']+?)?\s*;?$`)

// selectOverrides takes the condition of each statement. The rows come in the order of their keys.
func (t *translation) selectOverrides() {
	const list = "snapshot.select.statement.overrides"
	unquoted := strings.NewReplacer(`"`, "", "`", "").Replace
	for _, table := range chain.List(t.value(list)) {
		key := list + "." + table
		switch found := plainSelect.FindStringSubmatch(t.required(key)); {
		case found == nil || !strings.HasSuffix(strings.ToLower("."+unquoted(table)), strings.ToLower("."+unquoted(found[1]))):
			t.fail(key, "Tailrace takes only SELECT * FROM %s WHERE CONDITION: write that, and leave columns out with column.exclude.list", table)
		case found[2] != "":
			t.option("snapshot.where."+unquoted(table), found[2], key)
		}
	}
	t.ignoreRest(list + ".")
}

func (t *translation) signals() {
	const key = "signal.enabled.channels"
	channels := []string{"source"}
	if t.has(key) {
		channels = chain.List(t.value(key))
	}
	for _, channel := range channels {
		switch channel {
		case "source":
			t.pass("signal.data.collection")
		case "kafka":
			t.option("signal.kafka.topic", cmp.Or(t.raw("signal.kafka.topic"), t.raw("topic.prefix")+"-signal"), "signal.kafka.topic")
			t.passAs("signal.kafka.group.id", "signal.kafka.groupId")
		default:
			t.note("%s: signals by %s are not read; ask with `tailrace recopy`, or through a table or Kafka", t.respell(key), channel)
		}
	}
	t.ignoreRest("signal.data.collection")
}

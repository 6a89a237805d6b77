package definition

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/format/chain"
	"github.com/tailrace-cdc/tailrace/format/debezium"
)

// routerOptions are the EventRouter's properties, which the outbox's options are named after.
var routerOptions = []string{
	"table.field.event.id", "table.field.event.key", "table.field.event.type", "table.field.event.payload", "table.field.event.timestamp",
	"table.field.event.schema.version", "table.fields.additional.placement", "table.field.additional.missing", "table.expand.json.payload",
	"table.json.payload.null.behavior", "table.json.payload.empty.array.behavior", "table.op.invalid.behavior", "route.by.field", "route.topic.regex",
	"route.topic.replacement", "route.tombstone.on.empty.payload", "tracing.span.context.field", "tracing.operation.name", "tracing.with.context.field.only",
}

// transforms passes them on as they are, but for what concerns an EventRouter. It parses them only to report all their faults at once.
func (t *translation) transforms() {
	passed, hasOutbox := map[string]string{}, false
	for _, key := range slices.Concat([]string{"transforms", "predicates"}, t.under("transforms."), t.under("predicates.")) {
		if t.has(key) {
			passed[key] = t.raw(key)
		}
	}
	for key := range passed {
		if !strings.Contains(key, ".") || strings.HasSuffix(key, ".type") && strings.Count(key, ".") == 2 {
			passed[key] = t.value(key)
		}
	}
	kinds := chain.Kinds{chain.EventRouter: func(s *chain.Settings) chain.Transform { //nolint:unparam // the router becomes options, not a step of the chain
		hasOutbox = true
		t.eventRouter(s.Prefix(), passed)
		s.Ignore(routerOptions...)
		return nil
	}}
	_, unused, faults := chain.Parse(passed, debezium.Transforms, kinds)
	for _, fault := range faults {
		if !reference.MatchString(passed[fault.Property]) {
			t.fail(fault.Property, "%w", fault.Err)
		}
	}
	t.ignore(unused...)
	for _, key := range slices.Concat([]string{"transforms"}, t.under("transforms."), []string{"predicates"}, t.under("predicates.")) {
		if value, given := passed[key]; given && !slices.Contains(unused, key) && (value != "" || strings.Contains(key, ".")) {
			t.option(key, value, key)
		}
	}
	t.headerConverter(hasOutbox)
}

func (t *translation) eventRouter(prefix string, passed map[string]string) {
	expands := strings.EqualFold(t.value(prefix+"table.expand.json.payload"), "true")
	for _, name := range routerOptions {
		t.passAs(name, prefix+name)
		if delete(passed, prefix+name); expands && strings.HasPrefix(name, "table.json.") && t.raw(prefix+name) == "" {
			t.option(name, "ignore", prefix+name)
		}
	}
	if t.Format == "cloudevents" && !expands {
		t.option("table.expand.json.payload", "false", prefix+"table.expand.json.payload")
	}
}

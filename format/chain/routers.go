package chain

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/route"
)

func (s *Settings) rewriter(regexKey, replacementKey string) *route.Rewriter {
	rewriter, err := route.NewRewriter(s.Required(regexKey), s.Required(replacementKey))
	if errors.Is(err, route.ErrReplacement) {
		regexKey = replacementKey
	}
	if err != nil {
		s.Failf(regexKey, "it %w", err)
	}
	return rewriter
}

func (r *Record) sendTo(topic string) error {
	switch err := route.CheckTopic(topic); {
	case err != nil:
		return fmt.Errorf("it gives %w: correct the replacement", err)
	case strings.HasPrefix(topic, "_tailrace"):
		return fmt.Errorf("it gives the topic %s, which is named like the state of a feed: correct the replacement", topic)
	}
	r.Topic = topic
	return nil
}

type regexRouter struct{ *route.Rewriter }

func newRegexRouter(s *Settings) Transform { return regexRouter{s.rewriter("regex", "replacement")} }

func (t regexRouter) Apply(r *Record) error {
	if topic, matches := t.Rewrite(r.Topic); matches {
		return r.sendTo(topic)
	}
	return nil
}

// logicalRouter sends several tables to one topic, with schemas named after it, and keys that tell the tables apart.
type logicalRouter struct {
	topics, identifiers *route.Rewriter
	// keyField is empty if keys are unique without it.
	keyField string
	names    connect.Adjustment
}

func newLogicalRouter(s *Settings) Transform {
	s.Ignore("logical.table.cache.size", "logical.destination.cache.size", "key.field.replacement")
	t := logicalRouter{
		topics: s.rewriter("topic.regex", "topic.replacement"), keyField: s.Text("key.field.name", "__dbz__physicalTableIdentifier"),
		names: connect.Adjustment(s.Choice("schema.name.adjustment.mode", string(connect.AdjustNone), string(connect.AdjustAvro), string(connect.AdjustAvroUnicode))),
	}
	if s.Choice("key.enforce.uniqueness", "true", "false") == "false" {
		t.keyField = ""
	}
	if s.Text("key.field.regex", "") != "" {
		t.identifiers = s.rewriter("key.field.regex", "key.field.replacement")
	}
	return t
}

func (t logicalRouter) Apply(r *Record) error {
	topic, matches := t.topics.Rewrite(r.Topic)
	if !matches {
		return nil
	}
	identifier, prefix := r.Topic, t.names.Apply(topic+".", true)
	if t.identifiers != nil {
		identifier, _ = t.identifiers.Rewrite(identifier)
	}
	err := keySide.edit(r, func(n *Node) (*Node, error) {
		members := n.Members
		if t.keyField != "" {
			members = append(slices.Clip(members), Text(connect.Required("string", t.keyField), identifier))
		}
		named := *n
		named.Name = prefix + "Key"
		return named.With(members...)
	})
	if err != nil {
		return err
	}
	if r.HasEnvelope() {
		r.renameEnvelope(prefix)
	}
	return r.sendTo(topic)
}

func (r *Record) renameEnvelope(prefix string) {
	renamed := *r.Value
	renamed.Name, renamed.Members = prefix+"Envelope", slices.Clone(renamed.Members)
	for i := range renamed.Members {
		if m := &renamed.Members[i]; m.Field == "before" || m.Field == "after" {
			m.Name = prefix + "Value"
		}
	}
	if r.Value == r.Change {
		r.Change, r.NamePrefix = &renamed, prefix
	}
	r.Value = &renamed
}

package chain

import (
	"errors"
	"fmt"
	"slices"
)

// EventRouter is the class of Debezium's outbox. The outbox's own format does its work, so here it only has a place.
const EventRouter = "EventRouter"

type eventRouter struct{}

func (eventRouter) Apply(*Record) error { return nil }

func (s Step) isEventRouter() bool { return s.Transform == Transform(eventRouter{}) }

func (p *parser) checkOutbox(c Chain) {
	if first := slices.IndexFunc(c, Step.isEventRouter); first >= 0 && slices.ContainsFunc(c[first+1:], Step.isEventRouter) {
		p.faults = append(p.faults, Fault{"transforms", errors.New("it has two EventRouters: give each outbox a feed of its own")})
	}
}

// Outbox is a chain as it concerns the rows of an outbox.
type Outbox struct {
	before, after Chain
	router        Step
}

// Outbox returns the chain without its EventRouter, for other messages, and an Outbox if it has one.
func (c Chain) Outbox() (Chain, *Outbox) {
	i := slices.IndexFunc(c, Step.isEventRouter)
	if i < 0 {
		return c, nil
	}
	return slices.Concat(c[:i], c[i+1:]), &Outbox{before: c[:i], router: c[i], after: c[i+1:]}
}

// Indifferent is a transform that leaves alone all that is not an envelope.
type Indifferent interface{ OnlyEnvelopes() }

// Takes reports whether the router takes the rows of the table with this topic. It is an error if another transform
// changes them first, other than by their topic.
func (o *Outbox) Takes(topic string) (bool, error) {
	r := Record{Topic: topic, Value: new(Node)}
	var earlier string
	for _, s := range o.before {
		if !s.takes(&r) {
			continue
		}
		switch t := s.Transform.(type) {
		case regexRouter:
			r.Topic, _ = t.Rewrite(r.Topic)
		case logicalRouter:
			r.Topic, _ = t.topics.Rewrite(r.Topic)
		default:
			earlier = s.Name
		}
	}
	takes := o.router.takes(&r)
	if takes && earlier != "" {
		return true, fmt.Errorf("transforms.%s comes before the EventRouter, which is not supported for the outbox's rows: "+
			"give it a predicate that leaves out topic %s", earlier, topic)
	}
	return takes, nil
}

// Reroute returns where the transforms after the router send an event for this topic. Only a RegexRouter may take it.
func (o *Outbox) Reroute(topic string) (string, error) {
	r := Record{Topic: topic, Value: new(Node), Headers: []Node{Text(Node{}.As("id"), "")}}
	for _, s := range o.after {
		if _, passes := s.Transform.(Indifferent); passes || !s.takes(&r) {
			continue
		}
		switch t := s.Transform.(type) {
		case logicalRouter:
			if _, matches := t.topics.Rewrite(r.Topic); !matches {
				continue
			}
		case regexRouter:
			if err := (Chain{s}).Apply(&r); err != nil {
				return "", err
			}
			continue
		}
		return "", fmt.Errorf("transforms.%s comes after the EventRouter, and only a RegexRouter is supported for its events: "+
			"give it a predicate that leaves out topic %s", s.Name, r.Topic)
	}
	return r.Topic, nil
}

// Check refuses the transforms that no predicate keeps from the outbox's rows or events, and that cannot take them.
func (o *Outbox) Check() (faults []Fault) {
	for i, s := range slices.Concat(o.before, o.after) {
		_, passes := s.Transform.(Indifferent)
		switch s.Transform.(type) {
		case regexRouter, logicalRouter:
		default:
			if s.When == nil && (!passes || i < len(o.before)) {
				faults = append(faults, Fault{"transforms." + s.Name + ".type", errors.New(
					"beside an EventRouter only a RegexRouter is supported for the outbox's rows and events: give this transform a predicate that leaves them out")})
			}
		}
	}
	return faults
}

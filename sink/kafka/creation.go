package kafka

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
)

// TopicGroup says how some of the topics that the sink creates are made, as a group of Kafka Connect's topic.creation does.
type TopicGroup struct {
	Include, Exclude []*regexp.Regexp
	// With 0 the sink's own apply.
	Partitions, Replicas int
	// Settings take the place of all the sink's.
	Settings map[string]*string
}

func (g *TopicGroup) has(topic string) bool {
	matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(topic) }
	return slices.ContainsFunc(g.Include, matches) && !slices.ContainsFunc(g.Exclude, matches)
}

// creationOf follows the first group that has the topic.
func (c *Config) creationOf(topic string) TopicGroup {
	made := TopicGroup{Settings: c.TopicSettings}
	if i := slices.IndexFunc(c.Groups, func(g TopicGroup) bool { return g.has(topic) }); i >= 0 {
		made = c.Groups[i]
	}
	made.Partitions = cmp.Or(made.Partitions, c.Partitions)
	return made
}

// safeReplicas, with two of them in sync, is what brokers give their own transaction log.
const safeReplicas = 3

// replicated chooses the replicas of a topic for which the user has not. Kafka's own default is one copy, which it acknowledges
// before that is on disk: one broker's power cut would then lose events that a checkpoint on another has passed.
func (w *writer) replicated(name string, as TopicGroup) TopicGroup {
	if as.Replicas = cmp.Or(as.Replicas, w.sink.config.Replicas); as.Replicas != 0 || len(w.advertised) == 1 {
		return as
	}
	if w.usualReplicas <= 0 { // creating the topic reports a failure
		trial, _ := w.admin.ValidateCreateTopics(w.life, int32(cmp.Or(as.Partitions, -1)), -1, as.Settings, name)
		w.usualReplicas = int(trial[name].ReplicationFactor)
	}
	if w.usualReplicas != 1 {
		return as
	}
	if as.Replicas = min(safeReplicas, len(w.advertised)); as.Replicas == safeReplicas {
		settings := map[string]*string{"min.insync.replicas": new("2")}
		maps.Copy(settings, as.Settings)
		as.Settings = settings
	}
	return as
}

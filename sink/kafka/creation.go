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
	// Settings are laid over the sink's.
	Settings map[string]*string
}

func (g *TopicGroup) has(topic string) bool {
	matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(topic) }
	return slices.ContainsFunc(g.Include, matches) && !slices.ContainsFunc(g.Exclude, matches)
}

// creationOf follows the first group that has the topic.
func (c *Config) creationOf(topic string) TopicGroup {
	made := TopicGroup{Partitions: c.Partitions, Replicas: c.Replicas, Settings: map[string]*string{}}
	maps.Copy(made.Settings, c.TopicSettings)
	if i := slices.IndexFunc(c.Groups, func(g TopicGroup) bool { return g.has(topic) }); i >= 0 {
		g := &c.Groups[i]
		made.Partitions, made.Replicas = cmp.Or(g.Partitions, c.Partitions), cmp.Or(g.Replicas, c.Replicas)
		maps.Copy(made.Settings, g.Settings)
	}
	return made
}

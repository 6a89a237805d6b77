package takeover

import (
	"bytes"
	"context"
	"strings"
)

// TrackedTopics returns the topics that the workers' status topics say the connector has written to. A standalone worker has none.
func (c *Connector) TrackedTopics(ctx context.Context) (map[string]bool, error) {
	s, err := c.Cluster.survey(ctx)
	if err != nil {
		return nil, err
	}
	tracked := map[string]bool{}
	for _, name := range s.named("status") {
		t := c.Cluster.topic(name)
		err := t.read(ctx, func(p pair) error {
			if !bytes.HasPrefix(p.key, []byte("status-")) {
				return errOtherKind
			}
			rest, isTopic := strings.CutPrefix(string(p.key), "status-topic-")
			if topic, connector, _ := strings.Cut(rest, ":connector-"); isTopic && connector == c.Name {
				tracked[topic] = p.value != nil
			}
			return nil
		})
		if t.close(); err != nil && !isPassedOver(err) {
			return nil, err
		}
	}
	return tracked, nil
}

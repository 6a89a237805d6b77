package kafka

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/change"
)

func TestATopicThatRestartingBrokersCannotPlaceIsTriedAgain(t *testing.T) {
	cluster := fakeBroker(t)
	w := open(t, cluster.ListenAddrs()[0], Config{Compression: "none"})
	cluster.ControlKey(int16(kmsg.CreateTopics), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
		response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: "new", ErrorCode: kerr.InvalidReplicationFactor.Code}}
		return response, nil, true
	})
	for replicas, mayPass := range map[int]bool{0: true, 1: true, 2: false} {
		if _, err := w.ensureTopic("new", TopicGroup{Replicas: replicas}); errors.Is(err, change.ErrTransient) != mayPass || !errors.Is(err, change.ErrConfig) {
			t.Errorf("%d replicas on one broker gave %v", replicas, err)
		}
	}
}

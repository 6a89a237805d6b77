package e2e

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestKafkaBrokerThatHangsUpIsNoFaultOfUsage(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, err)
	t.Cleanup(cluster.Close)
	cluster.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return nil, errors.New("hang up"), true
	})
	broker := cluster.ListenAddrs()[0]
	relayFeed(t, broker, "in").attempt().exits(1, "are up", "source.security.protocol")
	kafkaFeed(idTable(newDatabase(t, sharedMySQL(t))), broker).attempt().exits(1, "are up", "security.protocol")
}

package kafka

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestSlowStepsOfAStartDoNotAddUpToATimeout(t *testing.T) {
	t.Parallel()
	const timeout = 6 * time.Second
	cluster := fakeBroker(t)
	config := newSink(t, cluster.ListenAddrs()[0], Config{Compression: "none"}).config
	config.Timeout = timeout
	sink, err := New(config)
	must(t, err)
	// A start writes its claim, and then the end of the state.
	cluster.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.SleepControl(func() { time.Sleep(timeout / 2) })
		return nil, nil, false
	})
	w, _, err := sink.Open(t.Context())
	must(t, err)
	must(t, w.Close())
}

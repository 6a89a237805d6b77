package e2e

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// forEachFencing runs a test on both databases in both delivery modes, side by side since it mostly waits.
func forEachFencing(t *testing.T, test func(*testing.T, *feed)) {
	for name, server := range map[string]func(*testing.T) *testserver.Database{"postgres": sharedPostgres, "mysql": sharedMySQL} {
		t.Run(name, func(t *testing.T) {
			forEachDelivery(t, func(t *testing.T, delivery ...string) {
				t.Parallel()
				test(t, kafkaFeed(idTable(newDatabase(t, server(t))), sharedKafka(t).Addr(), delivery...).catchUp())
			})
		})
	}
}

// stopUndisturbed stops a process that must never have lost its connections.
func stopUndisturbed(p *process) {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	if log := p.exits(0).stderr.String(); strings.Contains(log, "reconnecting") {
		p.t.Fatalf("the process was disturbed:\n%s", log)
	}
}

func TestKafkaSecondProcessFencesTheFirst(t *testing.T) {
	forEachFencing(t, func(_ *testing.T, f *feed) {
		first := f.start().awaitStreaming()
		second := f.start()
		first.exits(1, "another process") // MySQL may tell it before Kafka does
		second.awaitStreaming()
		f.db.insertIDs(1, 5)
		f.awaitRecords(5)
		stopUndisturbed(second)
		f.expect(inserted(1, 5)...)
	})
}

func TestKafkaPausedProcessWakesToFindItselfFenced(t *testing.T) {
	forEachFencing(t, func(_ *testing.T, f *feed) {
		old := f.start("--with", "timeout=3s").awaitStreaming()
		old.signal(syscall.SIGSTOP)
		f.db.insertIDs(1, 5) // these wait in the old process's socket
		successor := f.start()
		f.awaitRecords(5)
		time.Sleep(2 * time.Second) // without transactions, a shorter pause goes unnoticed until the next commit
		old.signal(syscall.SIGCONT)
		old.exits(1, "another process")
		f.db.insertIDs(6, 10)
		f.awaitRecords(10)
		stopUndisturbed(successor)
		f.catchUp().expect(inserted(1, 10)...)
	})
}

func TestKafkaPausedProcessLeavesAloneAFeedMadeAnewUnderItsName(t *testing.T) {
	f := sharedKafkaFeed(t)
	old := f.start().awaitStreaming()
	old.signal(syscall.SIGSTOP)
	f.drop().exits(0)
	f.awaitTopic(f.stateTopic(), 0)
	successor := f.start().awaitStreaming()
	f.db.insertIDs(1, 5)
	f.awaitRecords(5)
	old.signal(syscall.SIGCONT)
	old.exits(1)
	stopUndisturbed(successor)
	f.expect(inserted(1, 5)...)
}

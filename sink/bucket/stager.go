package bucket

import (
	"io"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tailrace-cdc/tailrace/internal/life"
	"github.com/tailrace-cdc/tailrace/internal/panics"
)

// stager uploads objects in the background. A failure ends the writer.
type stager struct {
	life   *life.Life
	store  store
	epoch  uint64
	serial uint32

	// room bounds the bytes on their way, and so their number, since each object counts for at least a share.
	room    *semaphore.Weighted
	limit   int64
	running sync.WaitGroup
}

func newStager(l *life.Life, s store, epoch uint64, fileSize int64) *stager {
	limit := max(2*fileSize, 16<<20)
	return &stager{life: l, store: s, epoch: epoch, room: semaphore.NewWeighted(limit), limit: limit}
}

// stage waits for room, and returns the object's name.
func (s *stager) stage(content *blocks, size int64) string {
	s.serial++
	name, weight := objectName(s.epoch, s.serial), min(max(size, s.limit/parallelism), s.limit)
	if s.room.Acquire(s.life, weight) == nil {
		s.running.Go(func() {
			defer s.room.Release(weight)
			defer panics.Recover(s.life.Die)
			whole := content.wait()
			if fault := content.fault.Load(); fault != nil {
				s.life.Die(*fault)
			} else if err := s.store.put(s.life, objectFolder+"/"+name, io.NewSectionReader(whole, 0, whole.size()), whole.size()); err != nil {
				s.life.Die(err)
			}
		})
	}
	return name
}

func (s *stager) stageBytes(content []byte) string {
	b := new(blocks)
	b.add(content)
	return s.stage(b, int64(len(content)))
}

func (s *stager) wait() { s.running.Wait() }

package feed

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// fakePartner has delivered so many transactions, and then the rows before an id.
type fakePartner struct {
	at        atomic.Int64
	beforeRow int
	leads     bool
	onMove    func(to int) error
}

func (p *fakePartner) Find(context.Context, change.Log, bool, string) (change.Share, error) {
	return p, nil
}
func (p *fakePartner) Keeps(context.Context) (bool, error) { return true, nil }
func (p *fakePartner) Place() string                       { return "a test" }
func (p *fakePartner) Leads() bool                         { return p.leads }
func (p *fakePartner) CheckStopped(context.Context) error  { return nil }
func (p *fakePartner) Forget(context.Context) error        { return nil }
func (p *fakePartner) Close()                              {}

func (p *fakePartner) Claim(context.Context) error {
	p.leads = false
	return nil
}

func (p *fakePartner) Resume(context.Context) (change.Handover, error) {
	return change.Handover{
		Start:     change.Start{Position: (&fakeLog{at: int(p.at.Load())}).Position()},
		Delivered: func(_ *change.Batch, _ *change.Txn, row *change.Row) bool { return int(row.Offset) < p.beforeRow },
	}, nil
}

func (p *fakePartner) Move(_ context.Context, to change.Position, _, _ bool) error {
	err := p.onMove(count(to))
	if err == nil {
		p.at.Store(int64(count(to)))
	}
	return err
}

func TestPartnerStaysBetweenTheCheckpointAndTheConfirmation(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			const txns, rowsEach, first = 60, 5, 12
			moves, commits := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))
			log, partner := plainLog(txns, rowsEach), &fakePartner{beforeRow: first, leads: true}
			sink := &fakeSink{traits: change.Traits{Transactional: true}, fault: func(string) error {
				if commits.IntN(40) == 0 {
					return errCrash
				}
				return nil
			}}
			partner.at.Store(first / rowsEach)
			partner.onMove = func(to int) error {
				if saved := count(savedIn(t, sink).Position); to > saved {
					t.Errorf("seed %d: the partner is moved to %d, past the checkpoint at %d", seed, to, saved)
				} else if moves.IntN(4) == 0 {
					return errCrash
				}
				return nil
			}
			log.onConfirm = func(txn int) {
				if at := int(partner.at.Load()); txn > at {
					t.Errorf("seed %d: %d is confirmed, past the partner at %d", seed, txn, at)
				}
			}
			log.beforeRow = func(_ loggedRow, out change.Receiver) error {
				time.Sleep(30 * time.Millisecond)
				return out.Flush()
			}
			config := testConfig(log, sink)
			config.Partner = partner
			for runs := 0; New(config).Run(t.Context()) != nil; runs++ {
				if runs > 500 {
					t.Fatalf("seed %d: the feed gets nowhere", seed)
				}
			}
			var want []int
			for id := first; id < txns*rowsEach; id++ {
				want = append(want, id)
			}
			if got := sink.ids(); !slices.Equal(got, want) || partner.at.Load() != txns {
				t.Fatalf("seed %d: the partner is at %d, and the sink has %v", seed, partner.at.Load(), got)
			}
		})
	}
}

package mysql

import (
	"errors"
	"io"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

func TestAFeedThatIsDisplacedAtTheServerReconnectsOnce(t *testing.T) {
	s, displaced := new(Source), change.Fencedf("another process runs this feed")
	if err := s.contest(io.EOF); !errors.Is(err, io.EOF) || errors.Is(err, change.ErrTransient) {
		t.Errorf("another failure became %v", err)
	}
	if err := s.contest(displaced); !errors.Is(err, change.ErrTransient) || errors.Is(err, change.ErrFenced) {
		t.Errorf("the first time gave %v", err)
	}
	if err := s.contest(displaced); errors.Is(err, change.ErrTransient) || !errors.Is(err, change.ErrFenced) {
		t.Errorf("the second time gave %v", err)
	}
}

package feed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/verify"
)

// VerifyOptions says what to compare.
type VerifyOptions struct {
	// Tables has a user's names for some of the feed's. Without any, all are compared.
	Tables []string
	// Named is the most rows to name in each table.
	Named int
	// Repair has the feed mend the difference. OnFound, if set, hears of that first.
	Repair  bool
	OnFound func(Verification)
}

// Verification is how a sink compares with its source.
type Verification struct {
	// Equal is true only if all of every table was compared, and is right in the end.
	Equal  bool      `json:"equal"`
	Tables []Verdict `json:"tables"`
	// After has the tables that were repaired, as they then were.
	After []Verdict `json:"after_repair,omitempty"`
	// Gap, unless it is empty, is why the feed could not go on from its checkpoint.
	Gap string `json:"gap,omitempty"`
}

// TableState sums a Verdict up.
type TableState string

// The states.
const (
	Equal TableState = "equal"
	// Partial is a table without a difference, of which not all could be compared.
	Partial   TableState = "partial"
	Different TableState = "different"
	// Behind is one whose differences may be changes that the feed has yet to deliver.
	Behind  TableState = "behind"
	Refused TableState = "refused"
)

// Verdict is how one table compares.
type Verdict struct {
	name  change.TableName
	Table string     `json:"table"`
	State TableState `json:"state"`
	// Reason goes with Behind and Refused.
	Reason string `json:"reason,omitempty"`
	verify.Tally
	// Uncompared names the columns that the sink is not meant to have right.
	Uncompared []string   `json:"uncompared_columns,omitempty"`
	Named      []NamedRow `json:"differences"`
}

// NamedRow is a row that differs.
type NamedRow struct {
	Kind    verify.Kind     `json:"kind"`
	Key     json.RawMessage `json:"key"`
	Count   int64           `json:"count"`
	Columns []string        `json:"columns,omitempty"`
}

// Verify compares the sink with the source. The feed may be running or stopped.
func (f *Feed) Verify(ctx context.Context, options VerifyOptions) (v Verification, err error) {
	a, err := f.newAudit(ctx, options)
	if err == nil {
		v.Tables, err = a.run(ctx)
	}
	if err != nil {
		return v, err
	}
	if a.gap != nil {
		v.Gap = a.gap.Error()
	}
	if options.OnFound != nil {
		options.OnFound(v)
	}
	if options.Repair {
		v.After, err = f.repair(ctx, options.Named, v)
	}
	v.Equal = err == nil && len(v.Tables) > 0 && v.count(Equal) == len(v.Tables)
	return v, err
}

// count goes by each table's last state.
func (v Verification) count(state TableState) (n int) {
	for _, t := range v.Tables {
		if i, repaired := slices.BinarySearchFunc(v.After, t, compareVerdicts); repaired {
			t = v.After[i]
		}
		if t.State == state {
			n++
		}
	}
	return n
}

func compareVerdicts(a, b Verdict) int { return a.name.Compare(b.name) }

// Err returns nil if every table was compared, and none differs.
func (v Verification) Err() error {
	share := func(state TableState) string { return fmt.Sprintf("%d of %d tables", v.count(state), len(v.Tables)) }
	switch {
	case v.count(Different) > 0 && v.After != nil:
		return fmt.Errorf("the sink still differs from the source in %s: the feed's log says why", share(Different))
	case v.count(Different) > 0:
		return fmt.Errorf("the sink differs from the source in %s: --repair sends the difference", share(Different))
	case v.count(Behind) > 0:
		return fmt.Errorf("%s could not be judged: verify again once the feed has caught up", share(Behind))
	case len(v.Tables) == 0:
		return errors.New("the feed has no tables to compare: give the --tables that it runs with")
	case v.count(Refused) > 0:
		return change.Configf("%s could not be compared: name the others as arguments", share(Refused))
	}
	return nil
}

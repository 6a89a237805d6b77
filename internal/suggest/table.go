package suggest

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// Table returns the one table that a user means by SCHEMA.NAME, or by NAME alone.
func Table(typed string, known []change.TableName) (change.TableName, error) {
	var whole, short []change.TableName
	spelled := map[string]string{}
	var spellings []string
	for _, t := range known {
		if t.String() == typed {
			whole = append(whole, t)
		} else if t.Name == typed {
			short = append(short, t)
		}
		spelling := strings.ToLower(t.String())
		if !strings.Contains(typed, ".") {
			spelling = strings.ToLower(t.Name)
		}
		spelled[spelling], spellings = t.String(), append(spellings, spelling)
	}
	if whole == nil {
		whole = short
	}
	switch {
	case len(whole) == 1:
		return whole[0], nil
	case len(whole) > 1:
		return change.TableName{}, change.Configf("%q may be table %s or table %s: write it in full", typed, whole[0], whole[1])
	case len(known) == 0:
		return change.TableName{}, change.Configf("there is no table %q, or any other that the user can see: check --from", typed)
	}
	return change.TableName{}, change.Configf("there is no table %q: did you mean %s?", typed, spelled[Nearest(typed, spellings)])
}

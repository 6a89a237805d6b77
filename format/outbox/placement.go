package outbox

import (
	"errors"
	"fmt"
	"strings"
)

// Place is where an additional column goes.
type Place string

// The places.
const (
	InHeader    Place = "header"
	InEnvelope  Place = "envelope"
	AsPartition Place = "partition"
)

// Placement is an item of Debezium's table.fields.additional.placement.
type Placement struct {
	Column string
	Place  Place
	Alias  string
}

// ParsePlacements reads a list of column:place or column:place:alias.
func ParsePlacements(list string) (placements []Placement, err error) {
	for item := range strings.SplitSeq(list, ",") {
		column, rest, _ := strings.Cut(item, ":")
		place, alias, renamed := strings.Cut(rest, ":")
		if !renamed {
			alias = column
		}
		p := Placement{strings.TrimSpace(column), Place(strings.ToLower(strings.TrimSpace(place))), strings.TrimSpace(alias)}
		if p.Column == "" || p.Alias == "" || strings.Contains(alias, ":") || p.Place != InHeader && p.Place != InEnvelope && p.Place != AsPartition {
			return nil, fmt.Errorf("%q is no placement: write COLUMN:header, COLUMN:envelope or COLUMN:partition, with :ALIAS for another name", item)
		}
		placements = append(placements, p)
	}
	return placements, nil
}

// checkPlacements reports whether any column goes in an envelope.
func checkPlacements(placements []Placement) (wrapped bool, err error) {
	members, partitioned := map[string]bool{"payload": true}, false
	for _, p := range placements {
		switch {
		case p.Place == InEnvelope && members[p.Alias]:
			return false, fmt.Errorf("gives the envelope two members named %s: give one another alias", p.Alias)
		case p.Place == InEnvelope:
			members[p.Alias] = true
		case p.Place == AsPartition && partitioned:
			return false, errors.New("has two columns for the partition: keep one")
		case p.Place == AsPartition:
			partitioned = true
		}
	}
	return len(members) > 1, nil
}

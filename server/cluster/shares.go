package cluster

import (
	"cmp"
	"slices"
)

// holding is what a node says that it has.
type holding struct {
	Running []string `json:"running"`
	// Leaving has the feeds that it has been told to give up, and that have not stopped yet.
	Leaving []string `json:"leaving"`
}

// share deals the feeds out evenly, and moves as few as that allows. A feed that must move goes to nobody until its node
// has stopped it and asked again. One that a node runs counts even if it is not listed: the caller may not have read of it yet.
func share(feeds []string, nodes []holding) [][]string {
	shares, held := make([][]string, len(nodes)), map[string]bool{}
	for i, node := range nodes {
		for _, name := range node.Running {
			if !held[name] {
				shares[i], held[name] = append(shares[i], name), true
			}
		}
	}
	free := slices.DeleteFunc(slices.Clone(feeds), func(name string) bool { return held[name] })
	total := len(held) + len(free)
	for _, node := range nodes {
		free = slices.DeleteFunc(free, func(name string) bool { return slices.Contains(node.Leaving, name) })
	}

	fullest := make([]int, len(nodes))
	for i := range fullest {
		fullest[i] = i
	}
	slices.SortStableFunc(fullest, func(a, b int) int { return cmp.Compare(len(shares[b]), len(shares[a])) })
	for rank, i := range fullest {
		quota := total / len(nodes)
		if rank < total%len(nodes) {
			quota++
		}
		kept := min(quota, len(shares[i]))
		taken := min(quota-kept, len(free))
		shares[i], free = append(shares[i][:kept], free[:taken]...), free[taken:]
	}
	return shares
}

package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// Nodes and feeds come and go at random. After each change two deals must settle it, with no more moves than balance needs.
func TestSharesAreEvenAndSticky(t *testing.T) {
	random, feeds, nodes := rand.New(rand.NewPCG(1, 2)), []string{}, []holding{{}}
	for step := range 2000 {
		switch random.IntN(5) {
		case 0:
			if len(nodes) < 8 {
				nodes = slices.Insert(nodes, random.IntN(len(nodes)+1), holding{})
			}
		case 1:
			if i := random.IntN(len(nodes)); len(nodes) > 1 {
				nodes = slices.Delete(nodes, i, i+1)
			}
		case 2, 3:
			feeds = append(feeds, fmt.Sprint("feed", step))
		default:
			isDeleted := func(name string) bool { return len(name)%2 == step%2 && name[len(name)-1] == byte('0'+step%10) }
			feeds = slices.DeleteFunc(feeds, isDeleted)
			for i := range nodes {
				nodes[i].Running = slices.DeleteFunc(nodes[i].Running, isDeleted)
			}
		}
		least, spare, needed := len(feeds)/len(nodes), len(feeds)%len(nodes), 0
		for _, node := range nodes {
			if over := len(node.Running) - least; over > 0 {
				needed, spare = needed+over-min(spare, 1), max(spare-1, 0)
			}
		}

		moved := 0
		// In the second deal the feeds that were taken away are still stopping, and in the third they have stopped.
		for deal := range 3 {
			shares := share(feeds, nodes)
			for i, own := range shares {
				for j, other := range nodes {
					if slices.ContainsFunc(own, func(name string) bool {
						return slices.Contains(other.Leaving, name) || i != j && slices.Contains(other.Running, name)
					}) {
						t.Fatalf("step %d: node %d gets %v while node %d has %v", step, i, own, j, other)
					}
				}
			}
			for i, own := range shares {
				lost := slices.DeleteFunc(nodes[i].Running, func(name string) bool { return slices.Contains(own, name) })
				if moved, nodes[i] = moved+len(lost), (holding{Running: own}); deal == 0 {
					nodes[i].Leaving = lost
				}
			}
		}
		var all []string
		for _, node := range nodes {
			if all = append(all, node.Running...); len(node.Running) < least || len(node.Running) > least+1 {
				t.Fatalf("step %d: a node has %d of %d feeds, with %d nodes", step, len(node.Running), len(feeds), len(nodes))
			}
		}
		if slices.Sort(all); !slices.Equal(all, slices.Sorted(slices.Values(feeds))) || moved != needed {
			t.Fatalf("step %d: %d of %d feeds run, and %d have moved where %d must", step, len(all), len(feeds), moved, needed)
		}
	}
}

func TestAFeedThatTheLeaderHasNotReadOfStays(t *testing.T) {
	if got := share([]string{"old"}, []holding{{Running: []string{"old"}}, {Running: []string{"new"}}}); fmt.Sprint(got) != "[[old] [new]]" {
		t.Fatalf("got %v", got)
	}
}

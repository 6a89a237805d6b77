package main

import (
	"os"
	"sync"
)

// headroom is never touched, so it takes no memory. It counts as heap, and so lets some 20 MB more garbage gather
// between two collections, however many feeds there are.
var headroom [][]byte

// makeHeadroom is for a source that allocates all that it reads: on a small heap, collecting would be half of its work.
var makeHeadroom = sync.OnceFunc(func() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		for range 64 { // in parts, since the runtime clears all of one that overlaps used memory
			headroom = append(headroom, make([]byte, 1<<20))
		}
	}
})

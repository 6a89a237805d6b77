package recent

import (
	"testing"
	"time"
)

func TestOnlyUnusedEntriesAreForgotten(t *testing.T) {
	var m Map[string, int]
	m.Put("used", new(1))
	m.Put("unused", new(2))
	m.Put("deleted", new(3))
	for now, step := time.Now(), 0; step < 3; step++ {
		m.Age(now.Add(time.Duration(step) * period / 2))
		m.Delete("deleted")
		if m.Get("used") == nil || m.Get("deleted") != nil {
			t.Fatalf("after %d half periods: %+v", step, m)
		}
	}
	if m.Get("unused") != nil {
		t.Error("an unused entry is still there")
	}
}

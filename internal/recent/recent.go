// Package recent is a map that forgets what is not used, for what is kept about tables: a log need not say when one is
// dropped, and an application may make new ones without end.
package recent

import "time"

// An entry that is not used is forgotten after one or two periods.
const period = time.Minute

// Map is empty and ready as the zero value.
type Map[K comparable, V any] struct {
	young, old map[K]*V
	aged       time.Time
}

// Get returns nil for a key that is not there.
func (m *Map[K, V]) Get(key K) *V {
	value := m.young[key]
	if value == nil {
		if value = m.old[key]; value != nil {
			m.Put(key, value)
		}
	}
	return value
}

// Put adds or replaces an entry.
func (m *Map[K, V]) Put(key K, value *V) {
	if m.young == nil {
		m.young = map[K]*V{}
	}
	m.young[key] = value
	delete(m.old, key)
}

// Delete forgets an entry now.
func (m *Map[K, V]) Delete(key K) {
	delete(m.young, key)
	delete(m.old, key)
}

// Age forgets the entries whose time is up. Nothing else does.
func (m *Map[K, V]) Age(now time.Time) {
	if now.Sub(m.aged) >= period {
		m.young, m.old, m.aged = nil, m.young, now
	}
}

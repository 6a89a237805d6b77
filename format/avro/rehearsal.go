package avro

import "slices"

// firstRehearsedID is past any that a registry gives, which are positive 32-bit integers.
const firstRehearsedID = 1 << 31

// Rehearse has the Registry give ids of its own, which only its SchemaByID knows, and register nothing. It comes before any use.
func (r *Registry) Rehearse() { r.rehearsing = true }

func (r *Registry) rehearsedID(schema string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.rehearsed, schema) {
		r.rehearsed = append(r.rehearsed, schema)
	}
	return firstRehearsedID + slices.Index(r.rehearsed, schema)
}

func (r *Registry) rehearsedSchema(id int) (schema string, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := id - firstRehearsedID; i >= 0 && i < len(r.rehearsed) {
		return r.rehearsed[i], true
	}
	return "", false
}

package connect

import (
	"cmp"
	"slices"
	"unicode/utf16"
)

// usualBuckets is what a Java HashMap begins with.
const usualBuckets = 16

// grownBuckets returns how many a HashMap that began with so many has once it holds count entries.
func grownBuckets(buckets, count int) int {
	for buckets*3/4 < count {
		buckets *= 2
	}
	return buckets
}

// HashOrder compares two names as they would lie in a Java hash table that holds so many, which is the order in which
// Debezium lists tables.
func HashOrder(x, y string, count int) int {
	buckets := uint32(grownBuckets(usualBuckets, count))
	return cmp.Compare(javaHash(x)%buckets, javaHash(y)%buckets)
}

func javaHash(text string) (hash uint32) {
	for _, r := range text {
		if r > 0xFFFF {
			high, low := utf16.EncodeRune(r)
			hash, r = 31*hash+uint32(high), low
		}
		hash = 31*hash + uint32(r)
	}
	return hash ^ hash>>16
}

// hashEntry pairs a key's hash with its offset in a value's text, which is the low half.
func hashEntry(hash uint32, offset int) uint64 { return uint64(hash)<<32 | uint64(offset) }

// sortAsHashMap puts entries in the order of a Java HashMap that began with so many buckets. Debezium's text has that
// order, and in a key the text decides the partition.
func sortAsHashMap(entries []uint64, buckets int) {
	mask := uint64(grownBuckets(buckets, len(entries)))<<32 - 1
	for i := range entries {
		entries[i] &= mask
	}
	slices.Sort(entries)
}

package verify

// suspects is a Bloom filter, so its size is fixed. Of the rows that are right, it lets through one in ten thousand
// once a million are wrong.
type suspects []uint64

const suspectBits, suspectProbes = 1 << 26, 3

func suspectBit(hash uint64, probe int) (word int, bit uint64) {
	n := (hash + uint64(probe)*(hash>>32|1)) % suspectBits
	return int(n / 64), 1 << (n % 64)
}

func (s *suspects) add(hash uint64) {
	if *s == nil {
		*s = make(suspects, suspectBits/64)
	}
	for probe := range suspectProbes {
		word, bit := suspectBit(hash, probe)
		(*s)[word] |= bit
	}
}

func (s suspects) has(hash uint64) bool {
	for probe := range suspectProbes {
		if word, bit := suspectBit(hash, probe); s == nil || s[word]&bit == 0 {
			return false
		}
	}
	return true
}

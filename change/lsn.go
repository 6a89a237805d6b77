package change

// ParseLSN reads the place in PostgreSQL's log with which a text begins, such as 16/B374D848. It gives 0 for any other text.
func ParseLSN[T ~string | ~[]byte](text T) uint64 {
	high, end := hexadecimalAt(text, 0)
	if end == len(text) || text[end] != '/' {
		return 0
	}
	low, _ := hexadecimalAt(text, end+1)
	return high<<32 | low
}

func hexadecimalAt[T ~string | ~[]byte](text T, start int) (n uint64, end int) {
	for end = start; end < len(text); end++ {
		if digit := text[end] - '0'; digit < 10 {
			n = n<<4 | uint64(digit)
		} else if letter := (text[end] | 0x20) - 'a'; letter < 6 {
			n = n<<4 | uint64(letter+10)
		} else {
			break
		}
	}
	return n, end
}

package jsonw

// Compact appends a Valid document without the space between its tokens. It can leave out the members that are null, and
// those that are an empty array.
func Compact(dst, document []byte, dropNulls, dropEmptyArrays bool) []byte {
	start, lastString := len(dst), 0
	endsIn := func(dst []byte, end string) bool {
		return len(dst)-start > len(end) && string(dst[len(dst)-len(end):]) == end
	}
	for at := 0; at < len(document); at++ {
		switch c := document[at]; {
		case c <= ' ', c == ',' && dst[len(dst)-1] == '{':
		case c == '"':
			end := skipString(document, at)
			lastString, dst, at = len(dst), append(dst, document[at:end]...), end-1
		case c == 'l' && dropNulls && endsIn(dst, ":nul"), c == ']' && dropEmptyArrays && endsIn(dst, ":["):
			if dst = dst[:lastString]; dst[lastString-1] == ',' {
				dst = dst[:lastString-1]
			}
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// Package smallfile reads a file that a user has named, and that should be small. A wrong path may lead to a huge one, or to
// a device without an end.
package smallfile

import (
	"io"
	"os"
)

// Read returns a file's content, or tooLarge if that has more bytes than the limit.
func Read(path string, limit int, tooLarge error) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(content) > limit {
		return nil, tooLarge
	}
	return content, err
}

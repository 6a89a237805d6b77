package sql

import (
	"bufio"
	"bytes"
	"io"
	"slices"
)

// terminator ends each of an undo's statements until they are reversed. Unlike a newline, it can be in no name.
const terminator = 0

// WriteReversed writes the lines of an undo, last statement first, as one transaction. It holds one statement at a time.
func WriteReversed(to io.Writer, server string, lines *io.SectionReader) error {
	out, end := bufio.NewWriterSize(to, 1<<20), []byte{terminator, '\n'}
	_, _ = out.WriteString(dialectOf(server).preamble + "\nBEGIN;\n") // Flush reports any error
	var held []byte
	for unread := lines.Size(); unread > 0; {
		size := min(unread, int64(max(1<<20, len(held))))
		unread -= size
		held = slices.Insert(held, 0, make([]byte, size)...)
		if _, err := lines.ReadAt(held[:size], unread); err != nil {
			return err
		}
		// What is held ends with a whole statement's end.
		for len(held) > 0 {
			start := bytes.LastIndex(held[:len(held)-len(end)], end)
			if start >= 0 {
				start += len(end)
			} else if start = 0; unread > 0 {
				break
			}
			_, _ = out.Write(held[start : len(held)-len(end)])
			_ = out.WriteByte('\n')
			held = held[:start]
		}
	}
	_, _ = out.WriteString("COMMIT;\n")
	return out.Flush()
}

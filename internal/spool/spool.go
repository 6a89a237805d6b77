// Package spool sets bytes aside in bounded memory.
package spool

import (
	"fmt"
	"io"
	"os"
)

// MemoryLimit is the most bytes that a Buffer holds in memory.
const MemoryLimit = 4 << 20

// Buffer keeps bytes until they are needed: the first in a temporary file, if there are many, and the rest in memory.
type Buffer struct {
	file    *os.File
	spilled int64
	memory  []byte
}

// Size is the number of bytes kept.
func (s *Buffer) Size() int64 { return s.spilled + int64(len(s.memory)) }

func (s *Buffer) Write(data []byte) (int, error) {
	if len(s.memory)+len(data) < MemoryLimit {
		s.memory = append(s.memory, data...)
		return len(data), nil
	}
	err := s.spill(s.memory)
	if s.memory = s.memory[:0]; err == nil {
		err = s.spill(data)
	}
	if err != nil {
		return 0, fmt.Errorf("set changes aside in a temporary file: %w: make room there, or set TMPDIR; nothing is lost", err)
	}
	return len(data), nil
}

func (s *Buffer) spill(data []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "tailrace-"); err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	n, err := s.file.WriteAt(data, s.spilled)
	s.spilled += int64(n)
	return err
}

// ReadAt implements io.ReaderAt.
func (s *Buffer) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < s.spilled {
		if n, err = s.file.ReadAt(p[:min(int64(len(p)), s.spilled-offset)], offset); err != nil {
			return n, err
		}
	}
	if n += copy(p[n:], s.memory[min(max(0, offset-s.spilled), int64(len(s.memory))):]); n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// InMemory returns all the bytes, unless some are in the file.
func (s *Buffer) InMemory() ([]byte, bool) { return s.memory, s.spilled == 0 }

// Reader reads the bytes kept so far.
func (s *Buffer) Reader() *io.SectionReader { return io.NewSectionReader(s, 0, s.Size()) }

// Truncate keeps only the first bytes.
func (s *Buffer) Truncate(size int64) {
	s.memory, s.spilled = s.memory[:max(0, size-s.spilled)], min(s.spilled, size)
}

// Reset empties the Buffer, and lets go of its file.
func (s *Buffer) Reset() {
	if s.file != nil {
		_ = s.file.Close()
	}
	s.file, s.spilled, s.memory = nil, 0, s.memory[:0]
}

package mysql

import (
	"fmt"
	"io"
	"os"
)

const spoolInMemory = 4 << 20

// spool keeps bytes until they are needed: the first in a temporary file, if there are many, and the rest in memory.
type spool struct {
	file    *os.File
	spilled int64
	memory  []byte
}

func (s *spool) size() int64 { return s.spilled + int64(len(s.memory)) }

func (s *spool) Write(data []byte) (int, error) {
	if len(s.memory)+len(data) < spoolInMemory {
		s.memory = append(s.memory, data...)
		return len(data), nil
	}
	err := s.spill(s.memory)
	if s.memory = s.memory[:0]; err == nil {
		err = s.spill(data)
	}
	if err != nil {
		return 0, fmt.Errorf("set aside a large transaction: %w: make room there, or set TMPDIR; nothing is lost", err)
	}
	return len(data), nil
}

func (s *spool) spill(data []byte) (err error) {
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

func (s *spool) ReadAt(p []byte, offset int64) (n int, err error) {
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

func (s *spool) reader() *io.SectionReader { return io.NewSectionReader(s, 0, s.size()) }

func (s *spool) truncate(size int64) {
	s.memory, s.spilled = s.memory[:max(0, size-s.spilled)], min(s.spilled, size)
}

func (s *spool) clear() {
	if s.file != nil {
		_ = s.file.Close()
	}
	s.file, s.spilled, s.memory = nil, 0, s.memory[:0]
}

package mysql

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

const (
	heldInMemory   = 4 << 20
	heldSavepoints = 1 << 16
)

// heldEvents keeps a transaction's row events from its first savepoint until its commit. If it has written to a table
// that cannot roll back, the log has the rows that a later ROLLBACK TO undid.
type heldEvents struct {
	savepoints []heldSavepoint
	// The events, each after its offset and size, are the spilled bytes of the file and then those in memory.
	file    *os.File
	spilled int64
	memory  []byte
}

type heldSavepoint struct {
	name string
	size int64
}

func (h *heldEvents) active() bool { return len(h.savepoints) > 0 }

func (h *heldEvents) savepoint(name string) {
	// An ORM makes one for each row. Rolling back past this many is an error, since the savepoint is then unknown.
	if len(h.savepoints) == 2*heldSavepoints {
		h.savepoints = slices.Delete(h.savepoints, 0, heldSavepoints)
	}
	h.savepoints = append(h.savepoints, heldSavepoint{name, h.spilled + int64(len(h.memory))})
}

func (h *heldEvents) rollBack(name string) error {
	for i, s := range slices.Backward(h.savepoints) {
		if strings.EqualFold(s.name, name) {
			h.savepoints, h.memory, h.spilled = h.savepoints[:i+1], h.memory[:max(0, s.size-h.spilled)], min(h.spilled, s.size)
			return nil
		}
	}
	return fmt.Errorf("%w: it rolls back to the unknown savepoint %s", errMalformed, name)
}

func (h *heldEvents) add(e *event) (err error) {
	h.memory = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(h.memory, e.offset), uint32(len(e.whole)))
	if h.memory = append(h.memory, e.whole...); len(h.memory) < heldInMemory {
		return nil
	}
	if h.file == nil {
		if h.file, err = os.CreateTemp("", "tailrace-"); err == nil {
			err = os.Remove(h.file.Name())
		}
	}
	if err == nil {
		_, err = h.file.WriteAt(h.memory, h.spilled)
	}
	if err != nil {
		return fmt.Errorf("set aside a large transaction that has savepoints: %w: make room there, or set TMPDIR; nothing is lost", err)
	}
	h.spilled, h.memory = h.spilled+int64(len(h.memory)), h.memory[:0]
	return nil
}

// release passes on the events that were not undone, and forgets them.
func (h *heldEvents) release(use func(*event) error) error {
	if !h.active() {
		return nil
	}
	defer h.clear()
	all := io.MultiReader(bufio.NewReaderSize(io.NewSectionReader(h.file, 0, h.spilled), int(min(h.spilled, 64<<10))), bytes.NewReader(h.memory))
	var prefix [12]byte
	for e := new(event); ; {
		_, err := io.ReadFull(all, prefix[:])
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			size := int(binary.LittleEndian.Uint32(prefix[8:]))
			e.offset, e.whole = binary.LittleEndian.Uint64(prefix[:]), slices.Grow(e.whole[:0], size)[:size]
			_, err = io.ReadFull(all, e.whole)
		}
		if err != nil {
			return fmt.Errorf("read back a large transaction: %w", err)
		}
		e.kind = e.whole[4]
		if err := use(e); err != nil {
			return err
		}
	}
}

func (h *heldEvents) clear() {
	h.close()
	*h = heldEvents{savepoints: h.savepoints[:0], memory: h.memory[:0]}
}

func (h *heldEvents) close() {
	if h.file != nil {
		_ = h.file.Close()
	}
}

package mysql

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tailrace-cdc/tailrace/internal/spool"
	"golang.org/x/text/unicode/norm"
)

const (
	heldSavepoints = 1 << 16
	// heldPrefix is the offset and the size that come before each held event.
	heldPrefix = 8 + 4
)

// heldEvents keeps a transaction's row events while the log may yet undo them. A transaction that has used a
// temporary table, or one that cannot roll back, is logged with its undone rows and then ROLLBACK or ROLLBACK TO.
// Rows that cannot be undone are never among them: the server logs those as a transaction of their own.
type heldEvents struct {
	// active is set from the first event that could be undone.
	active     bool
	savepoints []heldSavepoint
	events     spool.Buffer
	prefix     [heldPrefix]byte
	// current is the event being released.
	current event
}

type heldSavepoint struct {
	name string
	size int64
}

// hold keeps an event, unless it is known to be of a table that is not captured.
func (d *decoder) hold(e *event) error {
	r := e.body()
	id := r.Little(6)
	if e.kind == tableMapEvent {
		if err := d.rowData(e); err != nil {
			return err
		}
	}
	if m := d.tables.get(id); m != nil && m.table == nil {
		return nil
	}
	return d.held.add(e)
}

func (h *heldEvents) add(e *event) error {
	_, err := h.events.Write(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(h.prefix[:0], e.offset), uint32(len(e.whole))))
	if err == nil {
		_, err = h.events.Write(e.whole)
	}
	return err
}

func (h *heldEvents) savepoint(name string) {
	// An ORM makes one for each row. Rolling back past this many is an error, since the savepoint is then unknown.
	if len(h.savepoints) == 2*heldSavepoints {
		h.savepoints = slices.Delete(h.savepoints, 0, heldSavepoints)
	}
	h.active, h.savepoints = true, append(h.savepoints, heldSavepoint{strings.Map(foldLetter, name), h.events.Size()})
}

func (h *heldEvents) rollBack(name string) error {
	folded := strings.Map(foldLetter, name)
	for i, s := range slices.Backward(h.savepoints) {
		if s.name == folded {
			h.savepoints = h.savepoints[:i+1]
			h.events.Truncate(s.size)
			return nil
		}
	}
	return fmt.Errorf("%w: it rolls back to the unknown savepoint %s", errMalformed, name)
}

// foldLetter follows the server, which compares savepoints' names without case, and Latin and Greek ones without accents.
func foldLetter(c rune) rune {
	if c > unicode.MaxASCII && unicode.In(c, unicode.Latin, unicode.Greek) {
		c = []rune(norm.NFD.String(string(c)))[0]
	}
	return unicode.ToUpper(c)
}

// release passes on the events that were not undone, and forgets them.
func (h *heldEvents) release(use func(*event) error) error {
	if !h.active {
		return nil
	}
	defer h.clear()
	var spilled *bufio.Reader
	var buffer []byte
	memory, whole := h.events.InMemory()
	if !whole {
		spilled = bufio.NewReaderSize(h.events.Reader(), 64<<10)
	}
	var read int64
	take := func(size int) (_ []byte, err error) {
		if read += int64(size); spilled == nil {
			return memory[read-int64(size) : read], nil
		}
		if buffer, err = appendFrom(buffer[:0], spilled, size); err != nil {
			return nil, fmt.Errorf("read back a large transaction: %w", err)
		}
		return buffer, nil
	}
	for e := &h.current; read < h.events.Size(); {
		prefix, err := take(heldPrefix)
		if err != nil {
			return err
		}
		e.offset = binary.LittleEndian.Uint64(prefix)
		whole, err := take(int(binary.LittleEndian.Uint32(prefix[8:])))
		if err != nil {
			return err
		}
		e.setHeader(whole)
		if err := use(e); err != nil {
			return err
		}
	}
	return nil
}

func (h *heldEvents) clear() {
	h.active, h.savepoints, h.current = false, h.savepoints[:0], event{}
	h.events.Reset()
}

package mysql

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// position is a place between two transactions. A name and an offset alone prove nothing, since a reset log reuses
// them; born and the anchor tell whether they still mean the same place.
type position struct {
	file   string
	offset uint64
	// born is when the file was made, or 0 if that is not known yet.
	born uint32
	// anchor is the offset of an earlier event in the file, from which reading resumes, and anchorSum its checksum.
	// It stays below 4 GiB, the most that a reader can ask for.
	anchor, anchorSum uint32
	// byGTID says that the last transaction had a GTID, so that the GTID set describes this place too.
	byGTID bool
	// prepared lists, each before a semicolon, a selectionMark and the XA transactions that await their outcome and
	// change no captured table.
	prepared string
	// server names the server whose log this is, unless the position is older than this field.
	server string
	// open is the transaction that was being delivered. With moved, that was from another server, and this one may have
	// logged others before it.
	open  gtid
	moved bool
}

// enter moves to the start of a file.
func (p *position) enter(file string, born uint32) {
	p.file, p.offset, p.born, p.anchor, p.anchorSum = file, firstEventOffset, born, 0, 0
}

func (p position) String() string { return fmt.Sprintf("%s:%d", p.file, p.offset) }

// order compares the positions of one server.
func (p position) order() uint64 { return fileNumber(p.file)<<offsetBits | p.offset }

// orderOf takes one of our own positions.
func orderOf(p change.Position) uint64 {
	at, _, _ := decodePosition(p)
	return at.order()
}

const offsetBits = 40

// baseName is a log's name up to its number.
func baseName(file string) string { return file[:strings.LastIndex(file, ".")+1] }

func fileNumber(file string) uint64 {
	number, _ := strconv.ParseUint(file[len(baseName(file)):], 10, 64)
	return number
}

// successor names the file that a server begins after another.
func successor(file string) string {
	return fmt.Sprintf("%s%06d", baseName(file), fileNumber(file)+1)
}

func (p position) encode(gtids string) change.Position {
	var open string
	if p.open != (gtid{}) {
		open = p.open.String()
	}
	return change.Position(fmt.Sprintf("%s born=%d anchor=%d/%d by-gtid=%t xa=%s server=%s open=%s moved=%t gtids=%s",
		p, p.born, p.anchor, p.anchorSum, p.byGTID, p.prepared, p.server, open, p.moved, gtids))
}

var positionForm = regexp.MustCompile(`(?s)^(.+):(\d+) born=(\d+) anchor=(\d+)/(\d+) by-gtid=(\w+) xa=(\S*)(?: server=(\S*) open=(\S*) moved=(\w+))? gtids=(.*)$`)

func decodePosition(text change.Position) (p position, gtids string, err error) {
	m := positionForm.FindStringSubmatch(string(text))
	if m == nil {
		return p, "", fmt.Errorf("%q is not a MySQL position", text)
	}
	p.file, p.prepared, p.server, p.moved = m[1], m[7], m[8], m[10] == "true"
	_, err = fmt.Sscan(strings.Join(m[2:7], " "), &p.offset, &p.born, &p.anchor, &p.anchorSum, &p.byGTID)
	if err == nil && m[9] != "" {
		p.open, err = parseGTID(m[9])
	}
	return p, m[11], err
}

// Precedes implements change.Ordered. Offsets in two servers' logs say nothing of each other.
func (*log) Precedes(a, b change.Position) bool {
	first, _, _ := decodePosition(a)
	second, _, _ := decodePosition(b)
	return first.server != second.server && first.server != "" || first.order() < second.order()
}

package mysql

import (
	"fmt"
	"slices"
)

// seam is what a decoder knows of the step from one file to the next.
type seam struct {
	// end is that of the file that was left, and doubts holds replay's flags for it.
	end    position
	doubts uint16
	// restarted says that the server began the new file as it started up.
	restarted bool
	// next is the file that the old one has named, if it has, and rotated when. archived says that it was the archive's.
	next     string
	rotated  uint32
	archived bool
}

// leave follows a rotate event.
func (s *seam) leave(d *decoder, rotate *event) error {
	if s.end.file == "" {
		s.end, s.archived = position{file: d.file, offset: d.offset}, d.checked
	}
	err := d.rotate(rotate)
	if rotate.offset == 0 {
		s.doubts |= rotate.flags & (tornFlag | unendedFlag | unclosedFlag)
	} else {
		s.next, s.rotated = d.file, rotate.seconds
	}
	return err
}

func isFirstSinceStartUp(description *event) bool {
	r := description.body()
	r.Take(2 + versionSize)
	return r.Little(4) != 0
}

// checkSeam takes the event that says which transactions came before a file. A file without its end may have been cut
// between two transactions, or the server may have crashed there.
func (d *decoder) checkSeam(e *event) error {
	s := d.seam
	if d.seam = (seam{}); s.end.file == "" || s.doubts == 0 && !d.log.offline {
		return nil
	}
	before, err := readGTIDsBefore(e)
	switch {
	case err != nil:
		return err
	case d.mariaDB != (e.kind == gtidListEvent):
		return errMalformed
	case d.mariaDB && s.restarted && s.doubts != 0 && d.gtids.covers(before): // after a crash it may list less than it has logged
		return nil
	case d.log.offline && d.log.variables[indexedVariable] == "" && !continues(before, d.gtids):
		return d.mixedError(e, s.end.file, "with the GTIDs "+d.gtids.String())
	case s.doubts == 0, d.at.byGTID && d.gtids.covers(before), !d.at.byGTID && s.restarted && s.doubts&unclosedFlag == 0:
		return nil
	}
	return fmt.Errorf("%s in %s stops at offset %d without the event that ends a log, and %s may not go on from there, so there is a gap: "+
		"copy the whole file, or begin after it with --start", s.end.file, d.log.archive, s.end.offset, d.file)
}

// mixedError is for an archived file that does not follow the last, given how that ends.
func (d *decoder) mixedError(e *event, last, ends string) error {
	return fmt.Errorf("%s in %s, at offset %d, does not go on from %s, which ends %s: they are the logs of two servers, "+
		"or of one before and after a reset: keep each in a folder of its own", d.file, d.log.archive, e.offset, last, ends)
}

// continues reports whether a file's opening set has all that was read before it. MariaDB can be told to forget a domain.
func continues(before, read gtidSet) bool {
	if domains, isMariaDB := read.(*domainSet); isMariaDB {
		listed := before.(*domainSet)
		return !slices.ContainsFunc(domains.domains, func(d domain) bool {
			return !listed.reaches(d.last) && (listed.of(d.last) != nil || len(listed.domains) == 0)
		})
	}
	return before.covers(read)
}

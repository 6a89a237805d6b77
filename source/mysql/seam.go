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
}

func (s *seam) leave(d *decoder, rotate *event) {
	if s.end.file == "" {
		s.end = position{file: d.file, offset: d.offset}
	}
	if rotate.offset == 0 {
		s.doubts |= rotate.flags & (tornFlag | unendedFlag | unclosedFlag)
	}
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
		return fmt.Errorf("%s in %s, at offset %d, does not go on from %s, which ends with the GTIDs %s: they are the logs of two servers, "+
			"or of one before and after a reset: keep each in a folder of its own", d.file, d.log.archive, e.offset, s.end.file, d.gtids)
	case s.doubts == 0, d.at.byGTID && d.gtids.covers(before), !d.at.byGTID && s.restarted && s.doubts&unclosedFlag == 0:
		return nil
	}
	return fmt.Errorf("%s in %s stops at offset %d without the event that ends a log, and %s may not go on from there, so there is a gap: "+
		"copy the whole file, or begin after it with --start", s.end.file, d.log.archive, s.end.offset, d.file)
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

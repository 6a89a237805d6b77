package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// standaloneFlag marks a single statement. Without it MariaDB's GTID event also stands for BEGIN or XA START.
const standaloneFlag = 1

func readMariaDBGTID(e *event, r *wire.Reader) (id gtid, opens bool) {
	number, domain, flags := r.Little(8), r.Little(4), r.Byte()
	return gtid{origin{domain: uint32(domain), server: e.serverID, mariaDB: true}, number}, flags&standaloneFlag == 0
}

// domainSet is MariaDB's position: the last transaction of each domain, within which every server has the same order.
type domainSet struct {
	domains []domain
}

type domain struct {
	last gtid
	// stamp is the time of last's first statement, or 0. Servers that have nothing to do with each other give out the same GTIDs.
	stamp uint32
	// ahead says that the cursor has yet to pass last.
	ahead bool
}

// parseDomains reads the server's notation, in which a GTID may be followed by @ and the stamp, and by + for ahead.
func parseDomains(text string) (_ *domainSet, err error) {
	s := new(domainSet)
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' }) {
		var d domain
		word, d.ahead = strings.CutSuffix(word, "+")
		id, stamp, _ := strings.Cut(word, "@")
		if d.last, err = parseGTID(id); err != nil {
			return nil, err
		}
		seconds, _ := strconv.ParseUint(stamp, 10, 32) // 0 if there is none
		d.stamp = uint32(seconds)
		s.domains = append(s.domains, d)
	}
	return s, nil
}

func (s *domainSet) String() string {
	words := make([]string, len(s.domains))
	for i, d := range s.domains {
		if words[i] = d.last.String(); d.stamp != 0 {
			words[i] += fmt.Sprint("@", d.stamp)
		}
		if d.ahead {
			words[i] += "+"
		}
	}
	return strings.Join(words, ",")
}

// of returns a transaction's domain, or nil.
func (s *domainSet) of(id gtid) *domain {
	for i := range s.domains {
		if s.domains[i].last.domain == id.domain {
			return &s.domains[i]
		}
	}
	return nil
}

// has goes by the log's order and not by numbers, which may step back unless the server has gtid_strict_mode.
func (s *domainSet) has(id gtid) bool {
	d := s.of(id)
	return d != nil && d.ahead
}

func (s *domainSet) add(id gtid, stamp uint32) {
	switch d := s.of(id); {
	case d == nil:
		s.domains = append(s.domains, domain{last: id, stamp: stamp})
	case !d.ahead || d.last == id:
		*d = domain{last: id, stamp: stamp}
	}
}

func (s *domainSet) addAhead(id gtid, stamp uint32) {
	s.add(id, stamp)
	*s.of(id) = domain{id, stamp, true}
}

func (s *domainSet) passAll() {
	for i := range s.domains {
		s.domains[i].ahead = false
	}
}

func (s *domainSet) endsWith(id gtid) bool {
	d := s.of(id)
	return d != nil && d.last == id
}

// reaches reports whether the set has come as far as a transaction, going by numbers.
func (s *domainSet) reaches(id gtid) bool {
	d := s.of(id)
	return d != nil && (d.last == id || d.last.number > id.number)
}

func (s *domainSet) covers(other gtidSet) bool {
	return !slices.ContainsFunc(other.(*domainSet).domains, func(d domain) bool { return !s.reaches(d.last) })
}

// readEndWithDomains pairs the end of the log with a GTID position, which the server cannot give at one instant. A domain
// that stands still throughout is right as it is, and one that moves on after the end was read lies ahead of it.
func (l *log) readEndWithDomains(ctx context.Context) (status logStatus, err error) {
	read := func() *domainSet {
		var set gtidSet
		if err == nil {
			set, err = l.readGTIDs(ctx, "@@global.gtid_binlog_pos")
		}
		domains, _ := set.(*domainSet)
		return domains
	}
	for range 10 {
		before := read()
		if err == nil {
			status, err = l.readStatus(ctx)
		}
		after, later := read(), read()
		if err != nil {
			return status, err
		}
		certain := true
		for i := range later.domains {
			d := &later.domains[i]
			d.ahead = !after.endsWith(d.last)
			certain = certain && (d.ahead || before.endsWith(d.last))
		}
		if certain {
			status.gtids = later.String()
			return status, nil
		}
	}
	// The server works this out by reading the whole file.
	status.gtids, err = l.readValue(ctx, fmt.Sprintf("binlog_gtid_pos(x'%x', %s)", status.file, status.offset))
	return status, err
}

// stampDomain takes an event before the cursor, so that a first position gets its stamps.
func (d *decoder) stampDomain(e *event) {
	set, isMariaDB := d.gtids.(*domainSet)
	switch t := &d.txn; {
	case e.kind == mariaDBGTIDEvent:
		r := e.body()
		t.gtid, _ = readMariaDBGTID(e, &r)
	case isMariaDB && t.gtid.mariaDB:
		if domain := set.of(t.gtid); domain != nil && domain.last == t.gtid {
			domain.stamp = e.seconds
		}
		t.gtid = gtid{}
	}
}

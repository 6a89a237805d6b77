package mysql

import (
	"cmp"
	"context"
	"slices"
)

// continueDomains is continueIntervals for MariaDB. Its GTIDs prove less: a position says nothing of what came before it,
// and any server may have given out the same ones. So the last transaction of each domain is looked up in the log.
func (l *log) continueDomains(ctx context.Context, read *domainSet, open gtid) (string, error) {
	applied, err := l.readGTIDs(ctx, "@@global.gtid_slave_pos")
	if err != nil {
		return "", err
	}
	logged, err := l.readGTIDs(ctx, "@@global.gtid_binlog_pos")
	if err != nil {
		return "", err
	}
	s := &domainSearch{log: l, read: read, open: open, applied: applied.(*domainSet), logged: logged.(*domainSet), first: map[uint32]gtid{}}
	for _, d := range append(slices.Clone(read.domains), domain{last: open}) {
		if id := d.last; id != (gtid{}) && !s.applied.reaches(id) && !s.logged.reaches(id) {
			return "", s.missing(ctx, id)
		}
	}
	file, err := l.firstNeeded(ctx, read)
	if err != nil || file == "" {
		return "", cmp.Or(err, purgedError("after "+read.String()))
	}
	before, err := l.gtidsBefore(ctx, file)
	if err != nil {
		return "", err
	}
	return file, s.search(ctx, file, before.(*domainSet))
}

// domainSearch looks for a position's transactions in another server's log.
type domainSearch struct {
	log  *log
	read *domainSet
	open gtid
	// applied is how far the server has replicated, and logged how far its log goes.
	applied, logged *domainSet

	// sought has the domains whose last transaction has not been met, and first the first transaction seen in each domain.
	sought *domainSet
	first  map[uint32]gtid
	// afterLast is the transaction that follows the last one in open's domain.
	afterLast gtid
	// met is the domain whose last transaction was announced by the event before.
	met *domain
}

// search reads from the start of a file, before which the server had logged so much. It marks the domains that are ahead there.
func (s *domainSearch) search(ctx context.Context, file string, before *domainSet) error {
	s.sought = new(domainSet)
	for i := range s.read.domains {
		d := &s.read.domains[i]
		if d.ahead = !before.reaches(d.last); d.ahead {
			s.sought.domains = append(s.sought.domains, *d)
		}
	}
	if err := s.log.walk(ctx, position{file: file, offset: firstEventOffset}, s.visit); err != nil {
		return err
	}
	for _, d := range s.sought.domains {
		if before.of(d.last) != nil || !s.beginsAfter(d.last) {
			return s.missing(ctx, d.last)
		}
		if s.read.of(d.last).ahead = false; d.last.domain == s.open.domain {
			s.afterLast = s.first[d.last.domain]
		}
	}
	if s.open != (gtid{}) && s.afterLast != s.open {
		return s.missing(ctx, s.open)
	}
	return nil
}

func (s *domainSearch) visit(_ *eventReader, e *event) error {
	if d := s.met; d != nil && d.stamp != 0 && d.stamp != e.seconds && s.log.variables["secure_timestamp"] != "YES" {
		return otherLog("this server's transaction %s is not the one that the feed has read under that GTID", d.last)
	}
	if s.met = nil; len(s.sought.domains) == 0 && (s.open == gtid{} || s.afterLast != gtid{}) {
		return errEndOfLog
	}
	if e.kind != mariaDBGTIDEvent {
		return nil
	}
	r := e.body()
	id, _ := readMariaDBGTID(e, &r)
	s.first[id.domain] = cmp.Or(s.first[id.domain], id)
	switch d := s.sought.of(id); {
	case d != nil && d.last == id:
		s.met = s.read.of(id)
		s.sought.domains = slices.DeleteFunc(s.sought.domains, func(d domain) bool { return d.last == id })
	case d == nil && id.domain == s.open.domain:
		s.afterLast = cmp.Or(s.afterLast, id)
	}
	return nil
}

// beginsAfter reports whether the server's log of a domain begins right after a transaction, as that of a replica does
// which was made from a backup, or which has logged only since it was promoted.
func (s *domainSearch) beginsAfter(last gtid) bool {
	applied := s.applied.of(last)
	first, logged := s.first[last.domain]
	switch {
	case applied == nil:
		return false
	case !logged:
		return applied.last == last
	}
	return first.number == last.number+1 && (applied.last == last || s.log.logsReplicated())
}

// missing explains why a transaction is not in the log.
func (s *domainSearch) missing(ctx context.Context, id gtid) error {
	if s.applied.reaches(id) {
		return purgedError("from " + id.String())
	}
	return s.log.lacks(ctx, id.String(), !s.read.covers(s.logged) || !s.applied.covers(s.logged))
}

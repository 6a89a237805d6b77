package mysql

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
)

// gtid names a transaction on every server that has it.
type gtid struct {
	origin
	number uint64
}

// origin is the part of a GTID before its number: MySQL's source and tag, or MariaDB's domain and server.
type origin struct {
	source         uuid.UUID
	tag            string
	domain, server uint32
	mariaDB        bool
}

// prefix is a GTID's text up to the number.
func (o origin) prefix() string {
	if o.mariaDB {
		return fmt.Sprintf("%d-%d-", o.domain, o.server)
	}
	return strings.TrimSuffix(o.source.String()+":"+o.tag, ":") + ":"
}

func (id gtid) String() string { return id.prefix() + strconv.FormatUint(id.number, 10) }

func parseGTID(text string) (id gtid, err error) {
	if parts := strings.Split(text, ":"); len(parts) == 1 {
		id.mariaDB = true
		_, err = fmt.Sscanf(text, "%d-%d-%d", &id.domain, &id.server, &id.number)
	} else if id.source, err = uuid.Parse(parts[0]); err == nil {
		id.tag = strings.Join(parts[1:len(parts)-1], ":")
		id.number, err = strconv.ParseUint(parts[len(parts)-1], 10, 63)
	}
	if err != nil {
		return id, fmt.Errorf("read the GTID %q: %w", text, err)
	}
	return id, nil
}

// gtidSet is the transactions that a feed has read. After a failover some of them may lie ahead of its cursor.
type gtidSet interface {
	// has reports whether a transaction, the next in the log, has been read before.
	has(id gtid) bool
	// add takes a transaction that the cursor has passed, and the time of its first statement. addAhead takes one that it has not.
	add(id gtid, stamp uint32)
	addAhead(id gtid, stamp uint32)
	// covers reports whether the set holds all of another of its kind.
	covers(other gtidSet) bool
	String() string
}

func (l *log) parseGTIDs(text string) (gtidSet, error) {
	if l.isMariaDB() {
		return parseDomains(text)
	}
	return parseIntervals(text)
}

// intervalSet is MySQL's exact set. The latest run of consecutive GTIDs is kept apart, so that adding one is an increment.
type intervalSet struct {
	set *gomysql.MysqlGTIDSet
	// The run goes from first to last.number, and can grow until it meets limit, which the set holds already.
	first, limit uint64
	last         gtid
}

func parseIntervals(text string) (*intervalSet, error) {
	set, err := gomysql.ParseMysqlGTIDSet(strings.ReplaceAll(text, "\n", ""))
	if err != nil {
		return nil, fmt.Errorf("read the GTID set %q: %w", text, err)
	}
	return &intervalSet{set: set.(*gomysql.MysqlGTIDSet)}, nil
}

func (s *intervalSet) extendsRun(id gtid) bool {
	return s.first > 0 && id.number == s.last.number+1 && id.number < s.limit && id.origin == s.last.origin
}

// next returns the least number of an origin, from that of id on, that the set holds.
func (s *intervalSet) next(id gtid) uint64 {
	for _, interval := range (*s.merged())[id.source][gomysql.NewTag(id.tag)] {
		if uint64(interval.Stop) > id.number {
			return max(uint64(interval.Start), id.number)
		}
	}
	return math.MaxUint64
}

func (s *intervalSet) has(id gtid) bool { return !s.extendsRun(id) && s.next(id) == id.number }

func (s *intervalSet) add(id gtid, _ uint32) {
	if !s.extendsRun(id) {
		s.limit = s.next(id)
		s.first = id.number
	}
	s.last = id
}

func (s *intervalSet) addAhead(id gtid, stamp uint32) { s.add(id, stamp) }

// addEncoded adds a set in the form that the log has.
func (s *intervalSet) addEncoded(data []byte) error {
	other, err := gomysql.DecodeMysqlGTIDSet(data)
	if err != nil {
		return err
	}
	return s.merged().Update(other.String())
}

func (s *intervalSet) covers(other gtidSet) bool {
	return s.merged().Contain(other.(*intervalSet).merged())
}

// merged returns the whole set.
func (s *intervalSet) merged() *gomysql.MysqlGTIDSet {
	if s.first > 0 {
		tag, run := gomysql.NewTag(s.last.tag), gomysql.Interval{Start: int64(s.first), Stop: int64(s.last.number) + 1}
		s.set.AddGTIDWithTag(s.last.source, tag, run.Start)
		intervals := (*s.set)[s.last.source]
		intervals[tag] = append(intervals[tag], run).Normalize()
		s.first = 0
	}
	return s.set
}

func (s *intervalSet) String() string { return s.merged().String() }

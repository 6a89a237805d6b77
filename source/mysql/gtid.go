package mysql

import (
	"fmt"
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

// gtidSet is the transactions that a feed has read, in the server's own notation.
type gtidSet interface {
	add(id gtid)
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
	// The run goes from first to last.number.
	first uint64
	last  gtid
}

func parseIntervals(text string) (*intervalSet, error) {
	set, err := gomysql.ParseMysqlGTIDSet(strings.ReplaceAll(text, "\n", ""))
	if err != nil {
		return nil, fmt.Errorf("read the GTID set %q: %w", text, err)
	}
	return &intervalSet{set: set.(*gomysql.MysqlGTIDSet)}, nil
}

func (s *intervalSet) add(id gtid) {
	if s.first == 0 || id.number != s.last.number+1 || id.origin != s.last.origin {
		s.merged()
		s.first = id.number
	}
	s.last = id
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

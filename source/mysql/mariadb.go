package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// The flags of MariaDB's GTID event, which also stands for BEGIN and XA START.
const (
	standaloneFlag = 1
	preparedXAFlag = 64
)

func (t *transaction) readMariaDBGTID(e *event, r *wire.Reader) {
	number, domain, flags := r.Little(8), r.Little(4), r.Byte()
	t.gtid = gtid{origin{domain: uint32(domain), server: e.serverID, mariaDB: true}, number}
	t.CommitTime = int64(e.seconds) * 1e6
	t.opened, t.isXA = flags&standaloneFlag == 0, flags&preparedXAFlag != 0
}

// domainSet is MariaDB's position: the last GTID of each domain, within which every server has the same order.
type domainSet struct {
	last []gtid
}

func parseDomains(text string) (*domainSet, error) {
	s := new(domainSet)
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' }) {
		id := gtid{origin: origin{mariaDB: true}}
		if _, err := fmt.Sscanf(word, "%d-%d-%d", &id.domain, &id.server, &id.number); err != nil {
			return nil, fmt.Errorf("read the GTID position %q: %w", text, err)
		}
		s.add(id)
	}
	return s, nil
}

func (s *domainSet) add(id gtid) {
	if i := slices.IndexFunc(s.last, func(last gtid) bool { return last.domain == id.domain }); i >= 0 {
		s.last[i] = id
	} else {
		s.last = append(s.last, id)
	}
}

func (s *domainSet) String() string {
	words := make([]string, len(s.last))
	for i, id := range s.last {
		words[i] = id.String()
	}
	return strings.Join(words, ",")
}

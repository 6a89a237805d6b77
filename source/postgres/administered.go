package postgres

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

func (l *log) checkAdministered(s *selection) error {
	name := l.config.Publication
	if !s.publication.Exists {
		return change.Configf("publication %s does not exist: have an administrator run CREATE PUBLICATION %s FOR TABLE …%s, or leave out publication.name",
			name, identifier(name), l.onThePrimary())
	}
	if missing := s.unpublished(); len(missing) > 0 && len(missing) == len(s.leaves) && l.config.Tables.NamesTables() {
		return change.Configf("publication %s has none of the tables of --tables '%s': have an administrator run ALTER PUBLICATION %s ADD TABLE %s%s; "+
			"under publish_via_partition_root, select the root instead of a partition",
			name, l.config.Tables, identifier(name), missing[0].sql(), l.onThePrimary())
	}
	return nil
}

// unpublished returns the selected tables whose changes do not reach the feed.
func (s *selection) unpublished() (missing []*relation) {
	for _, r := range s.leaves {
		if !s.logged(r) {
			missing = append(missing, r)
		}
	}
	return missing
}

// reportPublication warns of the changes that were asked for and that the publication leaves out.
func (l *log) reportPublication(s *selection) {
	name := l.mainPublication()
	if omitted := s.publication.Omitted; len(omitted) > 0 {
		l.warnOnce("the publication leaves out operations", "publication", name, "operations", strings.Join(omitted, ","))
	}
	if missing := s.unpublished(); len(missing) > 0 && s.administered && l.config.Tables.NamesTables() {
		l.warnOnce("the publication leaves out selected tables", "publication", name, "count", len(missing), "first", missing[0].sql())
	}
	for _, r := range s.captured() {
		if r.Narrowed {
			l.warnOnce("the publication leaves out rows or columns", "publication", name, "table", r.name())
		}
		if r.Partitioned {
			l.warnOnce("the publication names partitions after their root, so the truncation of one alone is not logged", "publication", name, "table", r.name())
		}
	}
}

package postgres

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

func (l *log) checkAdministered(s *selection) error {
	name := l.config.Publication
	if !s.publication.Exists {
		statements, _ := l.publishing(s)
		return &change.Problem{
			Kind: "publication", Cause: "publication " + name + " does not exist" + l.onThePrimary(), SQL: statements, Advice: "or leave out publication.name",
		}
	}
	if missing := s.unpublished(); len(missing) > 0 && len(missing) == len(s.leaves) && l.config.Tables.NamesTables() {
		return l.unpublishedError(missing, fmt.Sprintf("publication %s has none of the tables of --tables '%s'", name, l.config.Tables))
	}
	return nil
}

// publishing returns how an administrator makes a publication of the tables, and how the feed then uses it.
func (l *log) publishing(s *selection) (statements []string, advice string) {
	name := cmp.Or(l.config.Publication, l.slotName(), "tailrace")
	create := "CREATE PUBLICATION " + identifier(name)
	if l.publishesGenerated() {
		create += " WITH (publish_generated_columns = stored)"
	}
	return append([]string{create}, adding(name, s.leaves)...), "then give --with publication.name=" + name
}

// adding leaves out the tables whose updates would then fail.
func adding(publication string, tables []*relation) (statements []string) {
	for _, r := range tables {
		if r.HasIdentity {
			statements = append(statements, "ALTER PUBLICATION "+identifier(publication)+" ADD TABLE ONLY "+r.sql())
		}
	}
	return statements
}

func (l *log) unpublishedError(missing []*relation, cause string) *change.Problem {
	p := &change.Problem{Kind: "publication", Cause: cause + l.onThePrimary(), Tables: tableNames(missing), SQL: adding(l.config.Publication, missing)}
	if p.Advice = "give it a replica identity, and add it"; p.SQL != nil {
		p.Advice = "or, under publish_via_partition_root, select the root instead of a partition"
	}
	return p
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

// checkCoverage warns of the changes that were asked for and that the publication leaves out.
func (l *log) checkCoverage(s *selection) (found change.Problems) {
	if !s.publication.Exists {
		return nil
	}
	name := l.mainPublication()
	warn := func(p *change.Problem) {
		p.Kind, p.Warning = "publication", true
		found.Add(p)
	}
	if omitted := s.publication.Omitted; len(omitted) > 0 {
		warn(&change.Problem{
			Cause:  "publication " + name + " leaves out operations (" + strings.Join(omitted, ", ") + ")",
			Advice: "add them to its publish option, once each of its tables has a replica identity",
		})
	}
	if missing := s.unpublished(); len(missing) > 0 && s.administered && l.config.Tables.NamesTables() {
		warn(l.unpublishedError(missing, "publication "+name+" leaves out selected "+change.Subject(tableNames(missing))))
	}
	captured := s.captured()
	if narrowed := tableNames(only(captured, func(r *relation) bool { return r.Narrowed })); narrowed != nil {
		warn(&change.Problem{Tables: narrowed, Cause: "publication " + name + " leaves out rows or columns of " + change.Subject(narrowed)})
	}
	if roots := tableNames(only(captured, func(r *relation) bool { return r.Partitioned })); roots != nil {
		warn(&change.Problem{
			Tables: roots, Cause: "publication " + name + " names the partitions of " + change.Subject(roots) + " after their root, so the truncation of one alone is not logged",
		})
	}
	return found
}

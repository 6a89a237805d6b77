package change

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
)

// Problem is a fault in the settings of a feed, a server or an account, with its cure. It matches ErrConfig.
type Problem struct {
	// Kind is a word for scripts, such as "keyless".
	Kind string
	// Warning says that the feed can run all the same.
	Warning bool
	Cause   string
	// Reason is the server's own error, if Cause repeats one.
	Reason error
	Tables []TableName
	// SQL holds the statements that cure it, for an administrator to run.
	SQL []string
	// Advice is the cure in words. After SQL it begins with "then" or "or".
	Advice string
	// RDS and CloudSQL take the place of both on those services.
	RDS, CloudSQL string
}

// Error is one line, which has room for only the first statements.
func (p *Problem) Error() string {
	const shown = 3
	var cures, services []string
	if len(p.SQL) > 0 {
		cures = append(cures, "run "+strings.Join(p.SQL[:min(shown, len(p.SQL))], "; "))
	}
	if len(p.SQL) > shown {
		cures[0] += fmt.Sprintf(" and %d more that `tailrace check` prints", len(p.SQL)-shown)
	}
	if p.Advice != "" {
		cures = append(cures, p.Advice)
	}
	if p.RDS != "" {
		services = append(services, "on RDS: "+p.RDS)
	}
	if p.CloudSQL != "" {
		services = append(services, "on Cloud SQL: "+p.CloudSQL)
	}
	text := strings.TrimSuffix(p.Cause+": "+strings.Join(cures, "; "), ": ")
	if services != nil {
		text += " (" + strings.Join(services, "; ") + ")"
	}
	return text
}

// Is makes it match ErrConfig.
func (*Problem) Is(target error) bool { return target == ErrConfig }

func (p *Problem) Unwrap() error { return p.Reason }

// ProblemOf gives any error the form of a Problem.
func ProblemOf(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	return &Problem{Kind: "other", Cause: err.Error()}
}

// Problems is what some checks have found. Running a feed stops at the first, and checking one reports them all.
type Problems []error

// Add passes over nil.
func (ps *Problems) Add(found ...error) {
	for _, err := range found {
		if err != nil {
			*ps = append(*ps, err)
		}
	}
}

// Err returns the first that is not a warning.
func (ps Problems) Err() error {
	if i := slices.IndexFunc(ps, func(err error) bool { return !ProblemOf(err).Warning }); i >= 0 {
		return ps[i]
	}
	return nil
}

// Enforce is Err for a run, which logs the warnings if it can go on.
func (ps Problems) Enforce(logger *slog.Logger) error {
	if err := ps.Err(); err != nil {
		return err
	}
	for _, warning := range ps {
		logger.Warn(warning.Error())
	}
	return nil
}

// Subject names some tables as the singular subject of a sentence.
func Subject(tables []TableName) string {
	if len(tables) == 1 {
		return "table " + tables[0].String()
	}
	return fmt.Sprintf("table %s (and %d more)", tables[0], len(tables)-1)
}

// KeylessWarning is about tables that are captured although they have no key. It has no cure yet.
func KeylessWarning(tables []TableName) *Problem {
	return &Problem{
		Kind: "keyless", Warning: true, Tables: tables,
		Cause: Subject(tables) + " has no key, so its messages have none, and an interrupted copy of it starts again",
	}
}

// UnreadableDictionary is a source's failure to read its Dictionary, given the newest format version that it knows.
func UnreadableDictionary(newest int) error {
	return fmt.Errorf("the schema dictionary is not in a format version up to %d: run the Tailrace that wrote it, or a newer one", newest)
}

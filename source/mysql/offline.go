package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/archive"
)

// archivedVariables are those that an index keeps, to stand in for the server.
var archivedVariables = []string{"version", "server_uuid", "server_id", "gtid_mode", "lower_case_table_names", "innodb_native_foreign_keys"}

// indexedVariable is set among a log's variables if they are an index's.
const indexedVariable = "tailrace_indexed"

func (s *Source) openArchive(ctx context.Context) (*archive.Archive, error) {
	return archive.Open(ctx, strings.TrimPrefix(s.config.Archive, "binlog:"))
}

func (s *Source) openOffline(ctx context.Context) (l *log, err error) {
	l = &log{Source: s}
	if l.archive, err = s.openArchive(ctx); err != nil {
		return nil, err
	}
	files, err := l.listArchived(nil)
	if err != nil {
		return nil, err
	}
	if l.variables, err = l.variablesOf(files[0]); err != nil {
		return nil, err
	}
	l.tables, err = change.ParseSelection(l.foldText(s.config.Tables.String()))
	return l, err
}

// variablesOf returns what a file's index says of its server, or else the little that the file does.
func (l *log) variablesOf(f archive.File) (map[string]string, error) {
	x, err := l.archive.Index(f.Name)
	if x != nil {
		x.Server[indexedVariable] = "ON"
		return x.Server, nil
	} else if err != nil {
		return nil, err
	}
	r, err := l.openFile(f, nil)
	if err != nil {
		return nil, err
	}
	defer r.close()
	return map[string]string{"version": r.version, "server_id": strconv.FormatUint(uint64(r.serverID), 10)}, nil
}

// listArchived returns the archive's files that run without a break up to the first of the server's, or all if there
// is no server.
func (l *log) listArchived(served []position) ([]archive.File, error) {
	files, err := l.archive.List()
	if err != nil {
		return nil, err
	}
	if !l.offline {
		oldest := fileNumber(served[0].file)
		files = slices.DeleteFunc(files, func(f archive.File) bool { return f.Number >= oldest })
		first := len(files)
		for first > 0 && files[first-1].Number == oldest-uint64(len(files)-first)-1 {
			first--
		}
		return files[first:], nil
	}
	if n := len(files); n > 0 {
		x, err := l.archive.Index(files[n-1].Name)
		if err != nil {
			return nil, err
		} else if x != nil && x.Size == 0 { // it is only just begun
			files = files[:n-1]
		}
	}
	if len(files) == 0 {
		return nil, change.Configf("%s has no binary logs: give the folder that has them, under the server's names, such as binlog.000001", l.archive)
	}
	return files, nil
}

func ends(files []archive.File) (all []position) {
	for _, f := range files {
		all = append(all, position{file: f.Name, offset: uint64(f.Size)})
	}
	return all
}

func (l *log) missingError(file string) error {
	return fmt.Errorf("binary log %s is missing from %s, so there is a gap: put it there, or begin after it with --start", file, l.archive)
}

func (l *log) hasPurged(ctx context.Context, file string) bool {
	served, err := l.listServed(ctx)
	return err == nil && indexOfFile(served, file) < 0
}

// archiveStopsBefore reports whether a server's feed has read more of a file than the archiver had when it was purged.
func (l *log) archiveStopsBefore(at position) (bool, error) {
	if l.offline {
		return false, nil
	}
	x, err := l.indexOf(at.file)
	return x != nil && uint64(x.Size) < at.offset, err
}

// checkArchive refuses one that a server's feed could not read, or that is another server's.
func (l *log) checkArchive() error {
	if l.archive == nil || l.offline {
		return nil
	}
	files, err := l.archive.List()
	if err != nil || len(files) == 0 {
		return err
	}
	theirs, err := l.variablesOf(files[0])
	return cmp.Or(err, l.checkOwner(l.archive, theirs))
}

func (l *log) checkOwner(a *archive.Archive, variables map[string]string) error {
	name := "server_uuid"
	if variables[name] == "" {
		name = "server_id"
	}
	if variables[name] != l.variables[name] {
		return change.Configf("the archive %s is that of the server whose %s is %s, and this one's is %s: give each server an archive of its own",
			a, name, variables[name], cmp.Or(l.variables[name], "not set"))
	}
	return nil
}

func (s *Source) inspectOffline(ctx context.Context) (found change.Problems) {
	l, err := s.openOffline(ctx)
	if err != nil {
		return change.Problems{err}
	}
	files, err := l.listFiles(ctx)
	for i := 1; i < len(files); i++ {
		if next := successor(files[i-1].file); next != files[i].file {
			found.Add(&change.Problem{Kind: "position", Warning: true, Cause: l.missingError(next).Error()})
		}
	}
	found.Add(err)
	return found
}

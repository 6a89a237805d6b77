package mysql

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// SchemaAtStart is the Config.SchemaPosition that is wherever the feed begins.
const SchemaAtStart = "start"

// schemaFile is the schemas of a dump.
type schemaFile struct {
	*schema.Catalog
	// at is where in the log they hold, if that is known and the log still has it.
	at change.Position
}

var (
	dumpedDatabase = regexp.MustCompile(`(?m)^-- Host: .* Database: (.*?)[ \t\r]*$`)
	dumpedPosition = regexp.MustCompile(`(?m)^(?:-- )?CHANGE (?:MASTER|REPLICATION SOURCE) TO \w+_LOG_FILE='([^']+)', \w+_LOG_POS=(\d+)`)
)

func (l *log) readSchemaFile(ctx context.Context, files []position) (*schemaFile, error) {
	path, vouched := l.config.SchemaFile, l.config.SchemaPosition
	data, err := os.ReadFile(path)
	if err == nil { // PowerShell redirects to UTF-16
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, change.Configf("--with schema: %w: give the path of a `mysqldump --no-data`", err)
	}
	script, database := string(data), l.database
	if m := dumpedDatabase.FindStringSubmatch(script); m != nil && m[1] != "" {
		database = m[1]
	}
	dump := &schemaFile{Catalog: schema.NewCatalog(l.foldText)}
	if err := dump.Load(script, schema.Session{Database: database, MariaDB: l.isMariaDB()}, vouched != ""); err != nil {
		return nil, change.Configf("--with schema=%s: %w", path, err)
	}
	if m := dumpedPosition.FindStringSubmatch(script); m != nil && vouched == "" {
		vouched = m[1] + ":" + m[2]
	}
	if vouched == "" || vouched == SchemaAtStart {
		return dump, nil
	}
	place, err := l.parsePoint(change.Waypoint{Position: vouched})
	if err == nil {
		dump.at, _, err = l.locate(ctx, files, place)
	}
	if errors.Is(err, errTooEarly) {
		err = errors.New("that is before the oldest log, so DDL may be missing")
	}
	if errors.Is(err, change.ErrConfig) && place.place.order() >= files[len(files)-1].order() {
		dump.at, err = place.place.encode(""), nil // the dump is later than all the files
	}
	if err != nil && !errors.Is(err, change.ErrTransient) {
		err = change.Configf("--with schema=%s is of position %s: %s: give another file; or, if it does hold where the feed begins, --with schema.position=%s",
			path, vouched, strings.TrimPrefix(err.Error(), "--start "), SchemaAtStart)
	}
	return dump, err
}

// knownFromDump lays the file's schemas over whatever else is known without reading earlier logs.
func (l *log) knownFromDump(ctx context.Context, files []position, at change.Position, dump *schemaFile) (*dictionary, error) {
	base, isEarlier := at, dump.at != "" && orderOf(dump.at) <= orderOf(at)
	if isEarlier {
		base = dump.at
	}
	from, known, err := l.archivedBase(files, base)
	if known != nil && err == nil {
		_, err = l.scan(ctx, from, base, known, nil)
	} else if err == nil {
		_, known, err = l.lookBackAtAll(ctx, base)
	}
	if err != nil {
		return nil, err
	}
	for name := range dump.Names() {
		if name.Name != "" {
			known.Add(dump.Table(name))
		} else if old := known.Database(name.Schema); old == nil || old.Charset == "" {
			known.SetDatabase(name.Schema, &schema.Database{Charset: dump.Database(name.Schema).Charset, Listed: old != nil && old.Listed})
		}
	}
	switch {
	case isEarlier:
		_, err = l.scan(ctx, base, at, known, nil)
	case l.config.SchemaPosition != SchemaAtStart:
		err = l.checkNotLater(ctx, known, at, dump)
	}
	return known, err
}

var (
	redefining = regexp.MustCompile(`(?i)\b(modify|change|convert|drop|rename|replace)\b`)
	replacing  = regexp.MustCompile(`(?i)^create\s+or\s+replace\b`)
)

// checkNotLater refuses a file that may already show DDL from after the start. Without its position, the signs of that are
// DDL that cannot be applied to it, and DDL that redefines a table and leaves it as the file has it.
func (l *log) checkNotLater(ctx context.Context, known *dictionary, at change.Position, dump *schemaFile) error {
	known, err := l.decodeDictionary(known.entries())
	if err != nil {
		return err
	}
	type sighting struct {
		at                      position
		made, redefined, failed bool
	}
	seen := map[change.TableName]*sighting{}
	var inOrder []change.TableName
	_, err = l.scan(ctx, at, dump.at, known, func(d *decoder) {
		d.watch.ddl = func(outcome schema.Outcome) {
			for _, c := range outcome.Changes {
				for _, name := range []change.TableName{l.fold(c.Name), l.fold(c.Previous)} {
					if dump.Table(name) == nil || !l.selects(name) || c.Kind == change.OtherStatement && outcome.Err == nil {
						continue
					}
					if seen[name] == nil {
						seen[name] = &sighting{at: position{file: d.file, offset: d.txn.start}, made: c.Kind == change.CreateTable && !replacing.MatchString(c.Statement)}
						inOrder = append(inOrder, name)
					}
					seen[name].redefined = seen[name].redefined || redefining.MatchString(c.Statement)
					seen[name].failed = seen[name].failed || outcome.Err != nil
				}
			}
		}
	})
	for _, name := range inOrder {
		s, now := seen[name], known.Table(name)
		unchanged := now != nil && slices.Equal(shapeOf(now), shapeOf(dump.Table(name)))
		if !s.made && (dump.at != "" || s.failed || s.redefined && unchanged) {
			return change.Configf("--with schema=%s may have table %s as it is after the DDL at %s, and not as it was for the rows before: "+
				"give an older file, or begin after that statement; or, if the file does hold where the feed begins, give --with schema.position=%s",
				l.config.SchemaFile, name, s.at, SchemaAtStart)
		}
	}
	return err
}

// shapeOf returns what decides how a table's rows are read.
func shapeOf(t *schema.Table) (shape []string) {
	for _, c := range t.Columns {
		kind := typeOf(c.Type)
		shape = append(shape, fmt.Sprint(c.Name, kind.sqlType, c.Charset, schema.Labels(c.Type)))
	}
	return shape
}

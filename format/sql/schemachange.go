package sql

import (
	"errors"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

func (e *encoder) encodeSchemaChange(row *change.Row) error {
	s, dst := row.Schema, e.out.Values
	if gone, ok := row.Gone(); ok {
		e.plans.Forget(gone)
	}
	const skip = `--with 'event-filters={matcher = ["*.*"], ignore-event = ["alter table", "rename table", "drop table"]}'`
	switch aboutTable := s.Kind != change.OtherStatement || s.About != nil; {
	case e.Undo && (s.Kind == change.AlterTable || s.Kind == change.DropTable):
		return errors.New("the table is altered or dropped there, which cannot be undone: " + narrow + "; or undo only the rows with " + skip)
	case e.Undo && s.Discards:
		return errors.New("a database is dropped or a table replaced there, and the log has none of the rows, so it cannot be undone: " + narrow)
	case s.CutsOver:
		return errors.New("an online migration puts a copy in the table's place there, whose rows are not delivered: " +
			"alter the target's table yourself, and go past it with " + skip)
	case e.Undo || s.Statement == "" || !aboutTable:
		dst = appendComment(append(dst, "-- schema change of "...), strings.TrimSuffix(row.Table.String(), "."))
		if s.Statement != "" {
			dst = appendComment(append(dst, ": "...), s.Statement)
		}
		e.add(dst)
		return nil
	}
	if s.Database != "" { // the client takes the rest of a line after USE for its argument
		e.add(append(append(append(dst, "USE "...), e.quote(s.Database)...), ';'))
	}
	// Under another mode its quotes may pair up otherwise. Its tables come one at a time, so in no order that keys allow.
	e.add(append(appendMode(e.out.Values, s.SQLMode), " "+checksOff...))
	end := ";"
	if last := s.Statement[strings.LastIndex(s.Statement, "\n")+1:]; strings.Contains(last, "--") || strings.Contains(last, "#") {
		end = "\n;" // it may end in a comment
	}
	e.add(append(append(e.out.Values, strings.TrimSuffix(s.Statement, " START TRANSACTION")...), end...))
	e.add(append(e.out.Values, checksOn+strictMode...))
	return nil
}

// ddlModes names, by their bits, the modes that change what DDL means or does to rows.
var ddlModes = [...]string{
	0: "REAL_AS_FLOAT", 1: "PIPES_AS_CONCAT", 2: "ANSI_QUOTES", 3: "IGNORE_SPACE", 9: "ORACLE", 19: "NO_AUTO_VALUE_ON_ZERO",
	20: "NO_BACKSLASH_ESCAPES", 21: "STRICT_TRANS_TABLES", 22: "STRICT_ALL_TABLES", 29: "HIGH_NOT_PRECEDENCE",
}

func appendMode(dst []byte, bits uint64) []byte {
	dst = append(dst, "SET sql_mode = 'ALLOW_INVALID_DATES"...)
	for bit, name := range ddlModes {
		if name != "" && bits>>bit&1 != 0 {
			dst = append(append(dst, ','), name...)
		}
	}
	return append(dst, "';"...)
}

package canal

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/tidb"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var rowTypes = [...]string{change.Insert: "INSERT", change.Read: "INSERT", change.Update: "UPDATE", change.Delete: "DELETE"}

type encoder struct {
	tidb.Stream[plan]
	config Config
	mapper connect.Mapper

	// Memory that is only kept for reuse.
	old  []change.Value
	text []byte
}

func (e *encoder) Row(p *plan, row *change.Row, data []change.Value) (m change.Message, err error) {
	b, notes := e.Batch, &e.Notes
	notes.Start(&p.Plan, row, b.Image(row.After))
	dst := e.appendTimes(append(append(e.Out.Values, p.start...), rowTypes[row.Op]...))
	if dst = p.appendTypes(append(dst, `,"sql":""`...), data); row.Op != change.Update {
		dst = append(dst, `,"old":null,"data":[`...)
	} else if dst, err = e.appendOld(append(dst, `,"old":[`...), p, b.Image(row.Before), data); err == nil {
		dst = append(dst, `],"data":[`...)
	} else {
		return m, err
	}
	if row.Op == change.Delete {
		dst, err = p.Row.AppendBefore(dst, b, data, notes)
		noteUnlogged(&notes.Before, p.Row, data)
	} else {
		dst, err = p.Row.AppendAfter(dst, b, data, notes)
		noteUnlogged(&notes.After, p.Row, data)
	}
	if dst = append(dst, ']'); e.ValuesOnly {
		dst = notes.AppendInPlaceOfHeaders(dst)
	}
	return e.finish(dst, `,"_tidb":{"commitTs":`), err
}

// appendOld appends an object even where the log has no old row, since consumers of an UPDATE expect one.
func (e *encoder) appendOld(dst []byte, p *plan, before, after []change.Value) ([]byte, error) {
	e.old = append(e.old[:0], make([]change.Value, len(after))...)
	for i, v := range before {
		if !e.config.OnlyUpdated || !e.Batch.Equal(v, after[i]) {
			e.old[i] = v
		}
	}
	dst, err := p.Row.AppendBefore(dst, e.Batch, e.old, &e.Notes)
	noteUnlogged(&e.Notes.Before, p.Row, before)
	return dst, err
}

// noteUnlogged lists the columns that an image leaves out, lest they pass for NULL or for unchanged.
func noteUnlogged(names *connect.Names, fields connect.Fields, image []change.Value) {
	for i := range fields {
		if image == nil || image[fields[i].Index].Kind == change.NotLogged {
			names.Add(&fields[i])
		}
	}
}

func (e *encoder) DDL(ddl *tidb.DDL) change.Message {
	dst := append(appendNames(e.Out.Values, ddl.Table.TableName), `null,"isDdl":true,"type":"`+ddlType(ddl)...)
	return e.finish(e.appendStatement(dst, ddl.Statement), `,"_tidb":{"commitTs":`)
}

func (e *encoder) Watermark() change.Message {
	dst := append(appendNames(e.Out.Values, change.TableName{}), `null,"isDdl":false,"type":"TIDB_WATERMARK`...)
	return e.finish(e.appendStatement(dst, ""), `,"_tidb":{"watermarkTs":`)
}

// appendNames begins a message, up to the value of pkNames.
func appendNames(dst []byte, table change.TableName) []byte {
	dst = jsonw.Name(append(dst, `{"id":0,"database":`...), table.Schema)
	return append(jsonw.Name(append(dst, `,"table":`...), table.Name), `,"pkNames":`...)
}

// appendTimes follows the text of the message's type.
func (e *encoder) appendTimes(dst []byte) []byte {
	return jsonw.Int(append(jsonw.Int(append(dst, `","es":`...), e.CommitMillis()), `,"ts":`...), e.Now.UnixMilli())
}

func (e *encoder) appendStatement(dst []byte, sql string) []byte {
	return append(jsonw.Name(append(e.appendTimes(dst), `,"sql":`...), sql), `,"sqlType":null,"mysqlType":null,"data":null,"old":null`...)
}

func (e *encoder) finish(dst []byte, extension string) change.Message {
	if e.config.Extension {
		dst = append(jsonw.Uint(append(dst, extension...), e.CommitTS), '}')
	}
	return change.Message{Value: e.Out.ExtendValues(append(dst, '}'))}
}

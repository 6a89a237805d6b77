package canal

import (
	"encoding/json"
	"maps"
	"slices"
)

type columns map[string]json.RawMessage

// rowMessage is a row's message, read back.
type rowMessage struct {
	ID        int       `json:"id"`
	Database  string    `json:"database"`
	Table     string    `json:"table"`
	Key       []string  `json:"pkNames"`
	IsDDL     bool      `json:"isDdl"`
	Type      string    `json:"type"`
	Committed int64     `json:"es"`
	Encoded   int64     `json:"ts"`
	SQL       string    `json:"sql"`
	SQLTypes  columns   `json:"sqlType"`
	Types     columns   `json:"mysqlType"`
	Old       []columns `json:"old"`
	Data      []columns `json:"data"`
	Extension struct {
		CommitTS uint64 `json:"commitTs"`
		Location string `json:"claimCheckLocation"`
	} `json:"_tidb"`
}

// Pointer implements change.PointerFormat: a row with only its key's columns. TiCDC's consumers know of none for DDL.
func (Config) Pointer(value []byte, location string) []byte {
	var m rowMessage
	if json.Unmarshal(value, &m) != nil || m.Data == nil {
		return nil
	}
	for _, row := range slices.Concat(m.Old, m.Data, []columns{m.SQLTypes, m.Types}) {
		maps.DeleteFunc(row, func(name string, _ json.RawMessage) bool { return !slices.Contains(m.Key, name) })
	}
	m.Extension.Location = location
	pointer, _ := json.Marshal(m) // it was JSON a moment ago
	return pointer
}

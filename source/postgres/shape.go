package postgres

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"

	"github.com/tailrace-cdc/tailrace/change"
)

// shape is what a relation message says of a table. Schema changes are found by comparing shapes and nothing else,
// so that reading the same log again finds the same ones, whatever the catalogue says by then.
type shape struct {
	change.TableName
	// Columns is a digest of their names and types.
	Columns string `json:"columns"`
	// Identity is a digest of the key's names. It is empty if that is not known: REPLICA IDENTITY FULL hides the key.
	Identity string `json:"identity,omitempty"`
}

// shapeAfter returns the message's shape, given the table's last one, if any.
func (m *relationMessage) shapeAfter(last *shape) *shape {
	var columns, identity []byte
	for _, c := range m.columns {
		columns = append(append(columns, c.name...), 0)
		columns = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(columns, c.oid), uint32(c.modifier))
		if c.inIdentity {
			identity = append(append(identity, c.name...), 0)
		}
	}
	s := &shape{TableName: m.name, Columns: digest(columns)}
	if m.identity != fullIdentity {
		s.Identity = digest(identity)
	} else if last != nil && last.Columns == s.Columns {
		s.Identity = last.Identity
	}
	return s
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawStdEncoding.EncodeToString(sum[:12])
}

// since returns the change from the table's last shape, or nil.
func (s *shape) since(last *shape) *change.SchemaChange {
	switch {
	case last == nil:
		return &change.SchemaChange{Kind: change.CreateTable}
	case last.TableName != s.TableName:
		return &change.SchemaChange{Kind: change.AlterTable, Previous: last.TableName}
	case last.Columns != s.Columns, last.Identity != s.Identity && last.Identity != "":
		return &change.SchemaChange{Kind: change.AlterTable}
	}
	return nil
}

package change

import "testing"

func TestMessageIDs(t *testing.T) {
	b := &Batch{Watermark: 77}
	b.Txns = []Txn{{ID: b.Add([]byte("0/1"))}, {ID: b.Add([]byte("0/2"))}}
	table := func(schema, name string) *Table { return &Table{TableName: TableName{schema, name}} }
	b.Rows = []Row{
		{Table: table("a", "b.c"), Op: Delete, Ordinal: 1},
		{Table: table("a.b", "c"), Op: Delete, Ordinal: 1},
		{Table: table("a%2Eb", "c"), Op: Insert, Ordinal: 12, Txn: 1},
		{Table: MessageTable, Op: Emit, Ordinal: 2, Txn: 1},
	}
	for want, m := range map[string]Message{
		"0/1:a.b.c:1d":           {Row: 1},
		"0/1:a.b.c:1d:tombstone": {Row: 1, Role: RoleTombstone},
		"0/1:a%2Eb.c:1d":         {Row: 2},
		"0/2:a%252Eb.c:12c":      {Row: 3, Role: RoleEvent},
		"0/2:message:2m":         {Row: 4},
		"0/2:begin":              {Row: 3, Role: RoleBegin},
		"0/2:end":                {Txn: 1, Role: RoleEnd},
		"watermark:77":           {},
	} {
		if got := b.AppendMessageID(nil, &m); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := (&Batch{Heartbeat: true}).AppendMessageID(nil, &Message{Time: 5}); string(got) != "heartbeat:5" {
		t.Errorf("got %s for a heartbeat", got)
	}
}

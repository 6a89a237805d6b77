package postgres

import "github.com/tailrace-cdc/tailrace/change"

// Renamings implements change.RenameFinder. A table keeps its OID.
func (*log) Renamings(before, after change.Dictionary) (found []change.Renaming, _ error) {
	old, err := namesByOID(before)
	if err != nil {
		return nil, err
	}
	names, err := namesByOID(after)
	for oid, name := range names {
		if previous := old[oid]; previous.Name != "" && previous != name {
			found = append(found, change.Renaming{Previous: []change.TableName{previous}, Names: []change.TableName{name}})
		}
	}
	return found, err
}

// namesByOID includes the tables above a partition.
func namesByOID(entries change.Dictionary) (map[uint32]change.TableName, error) {
	known, err := openDictionary(entries, nil)
	if err != nil {
		return nil, err
	}
	names := map[uint32]change.TableName{}
	for oid, t := range known.tables {
		if name := t.lastName(); name.Name != "" {
			names[oid] = name
		}
		for _, above := range t.Standing.Parents {
			names[above.OID] = above.Name
		}
	}
	return names, nil
}

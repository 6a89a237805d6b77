package postgres

import "github.com/tailrace-cdc/tailrace/change"

// Renamings implements change.RenameFinder. A table keeps its OID, and a column its number, unless it is made anew.
func (*log) Renamings(before, after change.Dictionary) (found []change.Renaming, _ error) {
	old, err := openDictionary(before, nil)
	if err != nil {
		return nil, err
	}
	now, err := openDictionary(after, nil)
	if err != nil {
		return nil, err
	}
	previous := old.namesByOID()
	for oid, name := range now.namesByOID() {
		if was := previous[oid]; was.Name != "" && was != name {
			found = append(found, change.Renaming{Previous: []change.TableName{was}, Names: []change.TableName{name}})
		}
	}
	if names := remade(old, now); names != nil {
		found = append(found, change.Renaming{Names: names, Foreign: true})
	}
	return found, nil
}

// namesByOID includes the tables above a partition.
func (d *dictionary) namesByOID() map[uint32]change.TableName {
	names := map[uint32]change.TableName{}
	for oid, t := range d.tables {
		if name := t.lastName(); name.Name != "" {
			names[oid] = name
		}
		for _, above := range t.Standing.Parents {
			names[above.OID] = above.Name
		}
	}
	return names
}

// remade returns the tables that have an old name, under another OID and with other columns. If no table has kept its
// name and OID, as in a database that is restored from a dump, it also returns those under new names.
func remade(old, now *dictionary) (names []change.TableName) {
	oids, restored := map[change.TableName]uint32{}, len(old.tables) > 0
	for oid, was := range old.tables {
		oids[was.lastName()] = oid
		if is, lasts := now.tables[oid]; lasts && (is.lastName() == was.lastName() || is.hasColumnsOf(&was)) {
			restored = false
		}
	}
	for oid, is := range now.tables {
		name := is.lastName()
		if was := old.tables[oids[name]]; name.Name != "" && oids[name] != oid && (oids[name] != 0 || restored) && !is.hasColumnsOf(&was) {
			names = append(names, name)
		}
	}
	return names
}

func (t *knownTable) hasColumnsOf(other *knownTable) bool {
	return t.Shape != nil && other.Shape != nil && t.Shape.Columns == other.Shape.Columns
}

package route

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailrace-cdc/tailrace/change"
)

// Dispatcher is the rule of some tables.
type Dispatcher struct {
	Rule
	tables, lowerCase change.Selection
}

func (d *Dispatcher) matches(table change.TableName, caseSensitive bool) bool {
	if caseSensitive {
		return d.tables.Has(table)
	}
	return d.lowerCase.Has(change.TableName{Schema: strings.ToLower(table.Schema), Name: strings.ToLower(table.Name)})
}

// dispatcherText is an entry of TiCDC's dispatchers.
type dispatcherText struct {
	Matcher, Columns        []string
	Topic, Partition, Index string
}

// ParseDispatchers reads the TOML of TiCDC's dispatchers: a list of inline tables, or one alone.
func ParseDispatchers(text string) ([]Dispatcher, error) {
	if strings.HasPrefix(text, "{") {
		text = "[" + text + "]"
	}
	var file struct{ Dispatchers []dispatcherText }
	if err := toml.NewDecoder(strings.NewReader("dispatchers = " + text)).DisallowUnknownFields().Decode(&file); err != nil {
		if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
			key := unknown.Errors[0].Key()
			return nil, fmt.Errorf("a dispatcher has no %s: use matcher, topic, partition and columns", key[len(key)-1])
		}
		return nil, fmt.Errorf(`%w: write it as [{matcher = ["shop.*"], topic = "{schema}.{table}", partition = "table"}]`, err)
	}
	dispatchers := make([]Dispatcher, len(file.Dispatchers))
	for i, entry := range file.Dispatchers {
		if err := dispatchers[i].parse(entry); err != nil {
			return nil, fmt.Errorf("dispatcher %d: %w", i+1, err)
		}
	}
	return dispatchers, nil
}

func (d *Dispatcher) parse(entry dispatcherText) (err error) {
	globs := strings.Join(entry.Matcher, ",")
	if d.tables, err = change.ParseSelection(globs); err != nil {
		return err
	}
	if d.lowerCase, err = change.ParseSelection(strings.ToLower(globs)); err != nil {
		return err
	}
	if entry.Topic != "" {
		if d.Topic, err = ParseTemplate(entry.Topic); err != nil {
			return err
		}
	}
	if entry.Partition != "" {
		if d.Partition, err = ParsePartitioning(entry.Partition); err != nil {
			return err
		}
	}
	switch d.Columns = entry.Columns; {
	case !d.tables.NamesTables():
		return errors.New(`its matcher names no tables: for all of them, write matcher = ["*.*"]`)
	case entry.Index != "":
		return errors.New(`indexes are not known by name: list its columns with partition = "columns", which gives the same partitions`)
	case (d.Partition == ByColumns) != (len(d.Columns) > 0):
		return errors.New(`partition = "columns" and a list of columns go together: give both or neither`)
	}
	return nil
}

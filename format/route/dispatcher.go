package route

import (
	"errors"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/rules"
)

// Dispatcher is the rule of some tables.
type Dispatcher struct {
	Rule
	tables change.Matcher
}

// dispatcherText is an entry of TiCDC's dispatchers.
type dispatcherText struct {
	Matcher, Columns        []string
	Topic, Partition, Index string
}

// ParseDispatchers reads the TOML of TiCDC's dispatchers: a list of inline tables, or one alone.
func ParseDispatchers(text string) ([]Dispatcher, error) {
	return rules.Parse(rules.Kind{
		Name: "dispatcher", Keys: "matcher, topic, partition and columns", Example: `{matcher = ["shop.*"], topic = "{schema}.{table}", partition = "table"}`,
	}, text, func(entry dispatcherText) (d Dispatcher, err error) {
		err = d.parse(entry)
		return d, err
	})
}

func (d *Dispatcher) parse(entry dispatcherText) (err error) {
	if d.tables, err = change.ParseMatcher(entry.Matcher); err != nil {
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
	case entry.Index != "":
		return errors.New(`indexes are not known by name: list its columns with partition = "columns", which gives the same partitions`)
	case (d.Partition == ByColumns) != (len(d.Columns) > 0):
		return errors.New(`partition = "columns" and a list of columns go together: give both or neither`)
	}
	return nil
}

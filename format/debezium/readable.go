package debezium

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
)

// Topics implements change.ReadableFormat.
func (c Config) Topics(server change.Server) (func(change.TableName) string, error) {
	if c.Avro.Registry != nil {
		return nil, avro.ErrUnreadable
	}
	return c.Routes.NewRouter(c.Prefix, server, true).Topic, nil
}

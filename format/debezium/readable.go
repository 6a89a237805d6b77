package debezium

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/format/chain"
)

// Topics implements change.ReadableFormat.
func (c Config) Topics(server change.Server) (func(change.TableName) string, error) {
	if c.Avro.Registry != nil {
		return nil, avro.ErrUnreadable
	}
	if c.KeyConverter != "" || c.ValueConverter != "" || !c.Transforms.OnlyRoutes() {
		return nil, change.Configf("messages that transforms or converters have reshaped cannot be compared with the rows: verify a feed that has no transform but RegexRouter")
	}
	router := c.Routes.NewRouter(c.Prefix, server, true)
	return func(table change.TableName) string {
		r := chain.Record{Topic: router.Topic(table), Value: new(chain.Node)}
		_ = c.Transforms.Apply(&r) // the feed has stopped at a topic that cannot be
		return r.Topic
	}, nil
}

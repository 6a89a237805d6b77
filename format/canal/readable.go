package canal

import "github.com/tailrace-cdc/tailrace/change"

// Topics implements change.ReadableFormat.
func (c Config) Topics(server change.Server) (func(change.TableName) string, error) {
	return c.Routes.NewRouter(c.Feed, server, true).Topic, nil
}

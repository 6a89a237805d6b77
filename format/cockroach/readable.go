package cockroach

import (
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
)

// Topics implements change.ReadableFormat.
func (c Config) Topics(server change.Server) (func(change.TableName) string, error) {
	switch {
	case c.Avro.Registry != nil:
		return nil, avro.ErrUnreadable
	case c.Envelope == Bare, c.Envelope == KeyOnly:
		return nil, fmt.Errorf("with envelope=%s a delete cannot be told from a row", c.Envelope)
	}
	return c.Routes.NewRouter(c.Feed, server, true).Topic, nil
}

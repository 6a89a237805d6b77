package mysql

import (
	"context"

	"github.com/tailrace-cdc/tailrace/change"
)

func (*log) Translate(context.Context, string, change.Position) (change.Position, error) {
	return "", change.ErrOtherLog
}

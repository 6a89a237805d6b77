// Package outbox lets an application publish an event as part of its own database transaction: the event is out if,
// and only if, the transaction commits. A Tailrace feed with --with outbox=TABLE, or Debezium's event router, does the rest.
//
//	var events = outbox.Table{Dialect: outbox.Postgres}
//
//	id, err := events.Publish(ctx, outbox.SQL(tx), outbox.Event{AggregateType: "order", AggregateID: "42", Type: "Placed", Payload: order})
//
// It imports no driver and no other part of Tailrace.
package outbox

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Event is something that has happened to an aggregate.
type Event struct {
	// ID is the message's id header. If it is empty, it is a new UUID.
	ID string
	// AggregateType chooses the topic, and AggregateID is the key: one aggregate's events stay in order.
	AggregateType, AggregateID string
	Type                       string
	// Time is now, if it is zero.
	Time time.Time
	// Payload goes through encoding/json, so JSON text must be a json.RawMessage. With nil it is NULL.
	Payload any
	// Additional holds the values of further columns, by name.
	Additional map[string]any
}

// Tx runs a statement in the application's transaction. SQL and Pgx make one.
type Tx func(ctx context.Context, statement string, arguments ...any) error

// SQL adapts a transaction of database/sql.
func SQL(tx *sql.Tx) Tx {
	return func(ctx context.Context, statement string, arguments ...any) error {
		_, err := tx.ExecContext(ctx, statement, arguments...)
		return err
	}
}

// PgxTx is what a pgx.Tx has, and a connection or pool, which would commit the event by itself, does not.
type PgxTx[Tag any] interface {
	Exec(ctx context.Context, statement string, arguments ...any) (Tag, error)
	Commit(ctx context.Context) error
}

// Pgx adapts a pgx.Tx.
func Pgx[Tag any](tx PgxTx[Tag]) Tx {
	return func(ctx context.Context, statement string, arguments ...any) error {
		_, err := tx.Exec(ctx, statement, arguments...)
		return err
	}
}

// Tracer returns the trace context to pass on, such as traceparent. With OpenTelemetry it injects into a
// propagation.MapCarrier, and returns that.
type Tracer func(context.Context) map[string]string

// The columns of the Quarkus extension's table, which are the router's defaults.
const (
	idColumn            = "id"
	aggregateTypeColumn = "aggregatetype"
	aggregateIDColumn   = "aggregateid"
	typeColumn          = "type"
	timeColumn          = "timestamp"
	payloadColumn       = "payload"
	traceColumn         = "tracingspancontext"
)

// columns completes the event and returns its values by name. The payload is a json.RawMessage, or nil.
func (e *Event) columns(ctx context.Context, trace Tracer) (map[string]any, error) {
	if e.AggregateType == "" || e.AggregateID == "" || e.Type == "" {
		return nil, errors.New("outbox: an event needs an AggregateType, an AggregateID and a Type")
	}
	if e.ID == "" {
		id, err := uuid.NewV7()
		if err != nil {
			return nil, fmt.Errorf("outbox: make an id: %w", err)
		}
		e.ID = id.String()
	}
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	e.Time = e.Time.UTC().Truncate(time.Microsecond)
	columns := map[string]any{
		idColumn: e.ID, aggregateTypeColumn: e.AggregateType, aggregateIDColumn: e.AggregateID, typeColumn: e.Type, timeColumn: e.Time, payloadColumn: nil,
	}
	if e.Payload != nil {
		payload, err := marshal(e.Payload)
		if err != nil {
			return nil, fmt.Errorf("outbox: the payload of %s: %w", e.Type, err)
		}
		columns[payloadColumn] = payload
	}
	if trace != nil {
		if carrier := trace(ctx); len(carrier) > 0 {
			columns[traceColumn] = properties(carrier)
		}
	}
	for name, value := range e.Additional {
		if _, taken := columns[name]; taken {
			return nil, fmt.Errorf("outbox: the additional column %s is one of the event's own: give it another name", name)
		}
		columns[name] = value
	}
	return columns, nil
}

func marshal(value any) (json.RawMessage, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return json.RawMessage(strings.TrimSuffix(text.String(), "\n")), err
}

var propertyEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "=", `\=`, ":", `\:`)

// properties writes a trace context as Java's Properties does, which is what routers read.
func properties(carrier map[string]string) string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(carrier)) {
		text.WriteString(propertyEscaper.Replace(key) + "=" + propertyEscaper.Replace(carrier[key]) + "\n")
	}
	return text.String()
}

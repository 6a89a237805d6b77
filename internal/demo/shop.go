package demo

import (
	"context"
	_ "embed" // For the schema.
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/internal/retry"
)

//go:embed shop.sql
var schema string

// pace is slow enough to read along.
const pace = 400 * time.Millisecond

// round is the shop's routine. Each statement changes one row, and the first four include every kind of change.
var round = []string{
	`insert into customers (email) select 'customer-' || max(id) + 1 || '@example.com' from customers`,
	`insert into orders (customer_id, product_id, quantity, total)
	 select (select max(id) from customers), id, quantity, price * quantity
	 from products, (select 1 + floor(random() * 3)::integer as quantity) basket order by random() limit 1`,
	`update orders set status = 'paid' where status = 'placed'`,
	`delete from orders where status = 'shipped'`,
	`update products set stock = case when stock > quantity then stock - quantity else 100 end
	 from orders where products.id = product_id and status = 'paid'`,
	`update orders set status = 'shipped' where status = 'paid'`,
	`update customers set newsletter = true where id = (select max(id) from customers)`,
}

func createShop(ctx context.Context, url string) error {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, schema).Close()
}

// Shop changes the tables of the Database at url, two or three rows a second. It returns nil when ctx ends.
func Shop(ctx context.Context, url string) error {
	if err := trade(ctx, url); ctx.Err() == nil {
		return fmt.Errorf("run the demo's shop: %w", err)
	}
	return nil
}

// trade returns only with an error, which may be the context's.
func trade(ctx context.Context, url string) error {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for step := 0; ; step++ {
		if err := conn.Exec(ctx, round[step%len(round)]).Close(); err != nil {
			return err
		}
		if !retry.Pause(ctx, pace) {
			return ctx.Err()
		}
	}
}

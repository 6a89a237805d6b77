// Orders is a service that stores each order that is posted to it, and publishes an event in the same transaction.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tailrace-cdc/tailrace/outbox"
)

var events = outbox.Table{Dialect: outbox.Postgres}

type order struct {
	ID       int64  `json:"id"`
	Item     string `json:"item"`
	Quantity int    `json:"quantity"`
}

type service struct{ db *pgxpool.Pool }

func (s service) place(ctx context.Context, o *order) error {
	return pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, "insert into orders (item, quantity) values ($1, $2) returning id", o.Item, o.Quantity).Scan(&o.ID); err != nil {
			return err
		}
		_, err := events.Publish(ctx, outbox.Pgx(tx), outbox.Event{
			AggregateType: "order", AggregateID: strconv.FormatInt(o.ID, 10), Type: "OrderPlaced", Payload: o,
		})
		return err
	})
}

func (s service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var o order
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&o) != nil || o.Item == "" || o.Quantity < 1 {
		http.Error(w, `post an order such as {"item":"kettle","quantity":2}`, http.StatusBadRequest)
		return
	}
	if err := s.place(r.Context(), &o); err != nil {
		log.Print(err)
		http.Error(w, "the order was not placed", http.StatusInternalServerError)
		return
	}
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(o)
}

func main() {
	database := flag.String("database", "", "PostgreSQL's URL")
	address := flag.String("listen", "127.0.0.1:8080", "where to take orders")
	flag.Parse()
	log.Fatal(serve(context.Background(), *database, *address))
}

func serve(ctx context.Context, database, address string) error {
	db, err := pgxpool.New(ctx, database)
	if err != nil {
		return err
	}
	defer db.Close()
	const orders = "create table if not exists orders (id bigint generated always as identity primary key, item text not null, quantity int not null)"
	if _, err := db.Exec(ctx, orders+";"+events.DDL()); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	log.Printf("taking orders at http://%s/orders", listener.Addr())
	routes := http.NewServeMux()
	routes.Handle("POST /orders", service{db})
	return (&http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
}

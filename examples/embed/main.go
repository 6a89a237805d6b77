// Command embed runs a feed inside a Go program, and prints a line for each change.
//
//	go run ./examples/embed -from postgres://app@localhost/shop
//
// Stop it and run it again, and it resumes. With -drop it removes its state, and its slot on PostgreSQL.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/format/debezium"
	"github.com/tailrace-cdc/tailrace/sink/handler"
	"github.com/tailrace-cdc/tailrace/source/mysql"
	"github.com/tailrace-cdc/tailrace/source/postgres"
)

var (
	from  = flag.String("from", "", "the database, as postgres://… or mysql://…")
	name  = flag.String("name", "embedded", "names the slot, and begins each topic")
	state = flag.String("state", "embedded-state", "the folder for the checkpoint")
	drop  = flag.Bool("drop", false, "remove the feed")
)

func main() {
	if flag.Parse(); *from == "" {
		log.Fatal("say what to read: give -from URL")
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	source, err := newSource()
	if err != nil {
		return err
	}
	sink, err := handler.New(*state, show)
	if err != nil {
		return err
	}
	format := debezium.JSON(*name)
	format.Tombstones, format.SchemaChanges = false, false
	f := feed.New(feed.Config{Source: source, Format: format, Sink: sink})

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if *drop {
		return f.Drop(ctx)
	}
	return f.Run(ctx)
}

func newSource() (change.Source, error) {
	if strings.HasPrefix(*from, "mysql://") {
		return mysql.New(mysql.Config{URL: *from})
	}
	return postgres.New(postgres.Config{URL: *from, Feed: *name})
}

// show stands for the program's own work, such as updating a cache or an index.
func show(_ context.Context, events []handler.Event) error {
	for _, event := range events {
		var envelope struct {
			Op    string
			After json.RawMessage
		}
		if err := json.Unmarshal(event.Value, &envelope); err != nil {
			return err
		}
		if _, err := fmt.Printf("%s %s %s %s\n", event.Topic, envelope.Op, event.Key, envelope.After); err != nil {
			return err
		}
	}
	return nil
}

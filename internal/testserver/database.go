package testserver

import (
	"fmt"
	"net/url"
)

// Kind is a family of database servers.
type Kind string

// The kinds of Database.
const (
	Postgres Kind = "postgres"
	MySQL    Kind = "mysql"
	MariaDB  Kind = "mariadb"
)

// Null stands for SQL's NULL in a query's rows.
const Null = `\N`

// Database is a running PostgreSQL, MySQL or MariaDB server.
type Database struct {
	Server
	Kind Kind
	// User is the superuser, who needs no password.
	User string

	version string    // as install-servers names it
	primary *Database // of a standby or a replica
	dial    func(db string) (session, error)
}

// session is a connection in one server's protocol.
type session interface {
	// query runs one or more statements, and returns the rows of them all.
	query(sql string) ([][]string, error)
	Close() error
}

// startDatabase starts the server that configure describes, and waits until it takes connections.
func startDatabase(kind Kind, version, user string, configure func(*Database) error) (*Database, error) {
	d := &Database{Kind: kind, User: user, version: version}
	err := launch(string(kind), func(p *Process) error {
		p.ready = func() error { return d.Exec("") }
		if err := d.attach(p); err != nil {
			return err
		}
		return configure(d)
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

// URL returns the superuser's URL for the database named db.
func (d *Database) URL(db string) string {
	u := url.URL{Scheme: string(d.Kind), User: url.User(d.User), Host: d.Addr(), Path: db}
	if d.Kind == MariaDB {
		u.Scheme = string(MySQL)
	}
	return u.String()
}

// Connect opens a connection to db as the superuser. An empty db is PostgreSQL's "postgres", and none in MySQL.
func (d *Database) Connect(db string) (*Conn, error) {
	s, err := d.dial(db)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", d.URL(db), err)
	}
	return &Conn{s}, nil
}

// Exec is Conn.Exec on a connection of its own.
func (d *Database) Exec(db string, statements ...string) error {
	conn, err := d.Connect(db)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Exec(statements...)
}

// Query is Conn.Query on a connection of its own.
func (d *Database) Query(db, sql string) ([][]string, error) {
	conn, err := d.Connect(db)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Query(sql)
}

// Conn is one connection, for transactions and session settings. It serves one goroutine at a time.
type Conn struct{ session session }

// Exec sends each string in turn, and stops at the first error. A string may hold several statements, which
// PostgreSQL then runs as one transaction.
func (c *Conn) Exec(statements ...string) error {
	for _, sql := range statements {
		if _, err := c.Query(sql); err != nil {
			return err
		}
	}
	return nil
}

// Query returns the rows of sql, each value as the server prints it, or Null.
func (c *Conn) Query(sql string) ([][]string, error) {
	rows, err := c.session.query(sql)
	if err != nil {
		return nil, fmt.Errorf("%.200s: %w", sql, err)
	}
	return rows, nil
}

// Close ends the connection, and with it any open transaction.
func (c *Conn) Close() error { return c.session.Close() }

func text(value []byte, isNull bool) string {
	if isNull {
		return Null
	}
	return string(value)
}

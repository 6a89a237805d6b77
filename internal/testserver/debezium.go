package testserver

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DebeziumOptions describe one connector. Whatever they leave unsaid is at Debezium's and Kafka Connect's defaults,
// except that it takes no snapshot of the rows.
type DebeziumOptions struct {
	// Name names the connector, its topic prefix and, in PostgreSQL, its slot.
	Name string
	// Source and DB are the server and the database to capture.
	Source *Database
	DB     string

	// Kafka is the broker to which a standalone Kafka Connect worker delivers. If it is nil, Debezium's embedded
	// engine appends each message's value to File, one a line.
	Kafka *Kafka
	File  string

	// ResumeFrom is a stopped connector of the same Name, from whose saved position this one starts.
	ResumeFrom *Debezium

	// Connector and Worker override the connector's and the worker's properties.
	Connector, Worker Properties
	// JVM holds more flags for java.
	JVM []string
	// Copying has StartDebezium return once a snapshot has begun, and not once it is over.
	Copying bool
	// Patience is how long it may take to start, if the usual two minutes are too few.
	Patience time.Duration
}

// Debezium is a running connector of the real Debezium.
type Debezium struct{ *Process }

// AvroConverter is Apicurio's. It is available to a connector that has it as its key.converter.
const AvroConverter = "io.apicurio.registry.utils.converter.AvroConverter"

const (
	jsonConverter = "org.apache.kafka.connect.json.JsonConverter"
	offsetsFile   = "offsets"
	historyFile   = "schema-history"
)

// connectors holds each connector's class, and what it logs once it is reading the log.
var connectors = map[Kind]struct{ class, streaming string }{
	Postgres: {"io.debezium.connector.postgresql.PostgresConnector", "Processing messages"},
	MySQL:    {"io.debezium.connector.mysql.MySqlConnector", "Connected to binlog"},
	MariaDB:  {"io.debezium.connector.mariadb.MariaDbConnector", "Connected to binlog"},
}

// StartDebezium starts a connector and waits until it is reading the log.
func StartDebezium(options DebeziumOptions) (*Debezium, error) {
	folders := []string{"jars", "classes"}
	if options.Connector["key.converter"] == AvroConverter {
		folders = append(folders, "avro-jars")
	}
	java, err := javaCommand(folders...)
	if err != nil {
		return nil, err
	}
	d := &Debezium{}
	err = launch("debezium", func(p *Process) error {
		d.Process, p.patience = p, max(p.patience, options.Patience)
		p.ready = func() error {
			if d.taskFailed() {
				_ = p.child.Kill() // The worker would outlive its task, and keep Start waiting.
			}
			if options.Copying {
				return p.logged("Snapshot step 1")
			}
			return p.logged(connectors[options.Source.Kind].streaming)
		}
		if options.ResumeFrom != nil {
			if err := d.copyPosition(options.ResumeFrom); err != nil {
				return err
			}
		}
		main, err := d.configure(options)
		p.argv = slices.Concat(java, options.JVM, main)
		return err
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

// configure writes the property files, and returns the main class with its arguments.
func (d *Debezium) configure(options DebeziumOptions) ([]string, error) {
	worker := Properties{
		"offset.storage.file.filename": d.path(offsetsFile), "key.converter": jsonConverter, "value.converter": jsonConverter,
	}.With(options.Worker)
	connector := options.properties(Properties{
		"schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory", "schema.history.internal.file.filename": d.path(historyFile),
	})
	workerFile, connectorFile := d.path("worker.properties"), d.path("connector.properties")
	if options.Kafka == nil {
		return []string{"DebeziumToFile", connectorFile, options.File}, worker.With(connector).write(connectorFile)
	}
	worker = Properties{
		"bootstrap.servers": options.Kafka.Addr(), "listeners": "http://" + address(0), "plugin.discovery": "service_load",
	}.With(worker)
	return []string{"org.apache.kafka.connect.cli.ConnectStandalone", workerFile, connectorFile},
		errors.Join(worker.write(workerFile), connector.write(connectorFile))
}

// properties returns the connector's, with those of a schema history if it needs one.
func (options DebeziumOptions) properties(history Properties) Properties {
	common := Properties{
		"connector.class": connectors[options.Source.Kind].class,
		"name":            options.Name, "topic.prefix": options.Name, "snapshot.mode": "no_data",
		"database.hostname": loopback, "database.port": strconv.Itoa(options.Source.Port),
		"database.user": options.Source.User, "database.password": "",
		// Kafka Connect heeds a connector's converter settings only beside its converter.
		"key.converter": jsonConverter, "value.converter": jsonConverter,
	}
	if options.Source.Kind == Postgres {
		return common.With(Properties{
			"database.dbname": options.DB, "plugin.name": "pgoutput", "slot.name": options.Name,
		}).With(options.Connector)
	}
	return common.With(Properties{"database.include.list": options.DB, "database.server.id": NewServerID()}).With(history).With(options.Connector)
}

// Files returns the paths of its offsets and of its schema history.
func (d *Debezium) Files() (offsets, history string) { return d.path(offsetsFile), d.path(historyFile) }

func (d *Debezium) copyPosition(from *Debezium) error {
	for _, name := range []string{offsetsFile, historyFile} {
		content, err := os.ReadFile(from.path(name))
		if name == historyFile && errors.Is(err, fs.ErrNotExist) {
			continue // PostgreSQL's connector keeps none.
		}
		if err != nil {
			return err
		}
		if err := os.WriteFile(d.path(name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// HasPosition reports whether the connector has saved a position, which it does only after delivering a message.
func (d *Debezium) HasPosition() bool {
	info, err := os.Stat(d.path(offsetsFile))
	return err == nil && info.Size() > 0
}

// Err returns an error if the connector is no longer running.
func (d *Debezium) Err() error {
	if !d.running() || d.taskFailed() {
		return d.failure(errors.New("has stopped"))
	}
	return nil
}

func (d *Debezium) taskFailed() bool { return strings.Contains(d.Log(), "Task is being killed") }

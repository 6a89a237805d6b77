package testserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
)

// Connect is a distributed Kafka Connect worker that has Debezium's connectors. Addr is that of its REST API.
type Connect struct {
	Server
	Kafka *Kafka
}

// StartConnect starts a worker whose topics have their usual names, and which saves offsets often.
func StartConnect(kafka *Kafka) (*Connect, error) {
	java, err := javaCommand("jars")
	if err != nil {
		return nil, err
	}
	c := &Connect{Kafka: kafka}
	err = launch("connect", func(p *Process) error {
		if err := c.attach(p); err != nil {
			return err
		}
		worker := Properties{
			"bootstrap.servers": kafka.Addr(), "listeners": "http://" + c.Addr(), "group.id": "connect", "plugin.discovery": "service_load",
			"key.converter": jsonConverter, "value.converter": jsonConverter, "offset.flush.interval.ms": "200",
			"offset.storage.topic": "connect-offsets", "config.storage.topic": "connect-configs", "status.storage.topic": "connect-status",
			"offset.storage.replication.factor": "1", "config.storage.replication.factor": "1", "status.storage.replication.factor": "1",
			"offset.storage.partitions": "5", "status.storage.partitions": "2", "task.shutdown.graceful.timeout.ms": "60000",
		}
		config := p.path("worker.properties")
		p.argv = slices.Concat(java, []string{"-Xmx1g", "org.apache.kafka.connect.cli.ConnectDistributed", config})
		p.ready = func() error { return c.Call("GET", "/health", nil, nil) }
		return worker.write(config)
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Properties returns the configuration of a connector for this worker, whose schema history is in a topic.
func (c *Connect) Properties(options DebeziumOptions) Properties {
	return options.properties(Properties{
		"schema.history.internal.kafka.topic": "history-" + options.Name, "schema.history.internal.kafka.bootstrap.servers": c.Kafka.Addr(),
	})
}

// Call sends a request to the REST API. The body and the answer, either of which may be nil, are JSON.
func (c *Connect) Call(method, path string, body, answer any) error {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body) // the worker refuses what is left of a bad one
	}
	request, err := http.NewRequest(method, "http://"+c.Addr()+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch content, err = io.ReadAll(response.Body); {
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, content)
	case err != nil || answer == nil:
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	return decoder.Decode(answer)
}

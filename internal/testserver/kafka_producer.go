package testserver

import (
	"fmt"
	"strings"
)

// ProduceWithJava writes one record for each key with Kafka's own console producer. A key cannot hold a tab or a newline.
func (k *Kafka) ProduceWithJava(topic string, keys []string) error {
	java, err := javaCommand("jars")
	if err != nil {
		return err
	}
	producer := k.command(append(java, "org.apache.kafka.tools.ConsoleProducer",
		"--bootstrap-server", k.Addr(), "--topic", topic, "--reader-property", "parse.key=true"))
	producer.Stdin = strings.NewReader(strings.Join(keys, "\t{}\n") + "\t{}\n")
	if output, err := producer.CombinedOutput(); err != nil {
		return fmt.Errorf("run the console producer: %w\n%s", err, output)
	}
	return nil
}

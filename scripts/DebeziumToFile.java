import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.JsonByteArray;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Reader;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Properties;

/**
 * Debezium's counterpart of a file sink: {@code DebeziumToFile CONNECTOR.properties OUTPUT}.
 * It is as cheap as we can make it, so that the benchmark measures Debezium and not this class.
 */
public final class DebeziumToFile implements DebeziumEngine.ChangeConsumer<ChangeEvent<byte[], byte[]>> {
    private final OutputStream lines;

    private DebeziumToFile(Path output) throws IOException {
        lines = new BufferedOutputStream(
                Files.newOutputStream(output, StandardOpenOption.CREATE, StandardOpenOption.APPEND), 1024 * 1024);
    }

    @Override
    public void handleBatch(List<ChangeEvent<byte[], byte[]>> events,
            DebeziumEngine.RecordCommitter<ChangeEvent<byte[], byte[]>> offsets) throws InterruptedException {
        ChangeEvent<byte[], byte[]> newest = null;
        try {
            for (var event : events) {
                newest = event;
                byte[] value = event.value();
                if (value == null) {
                    continue; // A tombstone.
                }
                lines.write(value);
                lines.write('\n');
            }
            lines.flush();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        if (newest != null) {
            offsets.markProcessed(newest); // Its offset covers those before it.
        }
        offsets.markBatchFinished();
    }

    public static void main(String[] arguments) throws IOException {
        var configuration = new Properties();
        try (Reader text = Files.newBufferedReader(Path.of(arguments[0]))) {
            configuration.load(text);
        }
        var sink = new DebeziumToFile(Path.of(arguments[1]));
        var engine = DebeziumEngine.create(JsonByteArray.class).using(configuration).notifying(sink).build();
        // Closing saves the position, so that SIGTERM is a clean stop.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            try {
                engine.close();
            } catch (IOException failure) {
                failure.printStackTrace();
            }
        }));
        engine.run();
    }
}

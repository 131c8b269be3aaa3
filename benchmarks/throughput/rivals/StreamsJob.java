import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * The job in Kafka Streams, with its default RocksDB stores.
 *
 * <p>A join of two tables takes either side first. Their input topics serve as their changelogs.
 */
public class StreamsJob {
    public record Prediction(String id, String model, double probability, long time) {}

    public record Label(String id, int label, long time) {}

    record Sums(long count, long positives, double error) {
        Sums plus(Sums other, int sign) {
            return new Sums(
                    count + sign * other.count,
                    positives + sign * other.positives,
                    error + sign * other.error);
        }

        byte[] bytes() {
            return ByteBuffer.allocate(24).putLong(count).putLong(positives).putDouble(error).array();
        }

        static Sums of(byte[] bytes) {
            ByteBuffer buffer = ByteBuffer.wrap(bytes);
            return new Sums(buffer.getLong(), buffer.getLong(), buffer.getDouble());
        }
    }

    static final ObjectMapper JSON = new ObjectMapper();
    static final ObjectReader PREDICTIONS = JSON.readerFor(Prediction.class);
    static final ObjectReader LABELS = JSON.readerFor(Label.class);
    static final Serde<Sums> SUMS =
            Serdes.serdeFrom(
                    (topic, sums) -> sums == null ? null : sums.bytes(),
                    (topic, bytes) -> bytes == null ? null : Sums.of(bytes));

    /** The stores hold messages as they came, so each is parsed once, and only if it joins. */
    static KeyValue<String, Sums> pair(byte[] scored, byte[] answered) {
        try {
            Prediction prediction = PREDICTIONS.readValue(scored);
            Label label = LABELS.readValue(answered);
            double error = label.label() - prediction.probability();
            return KeyValue.pair(prediction.model(), new Sums(1, label.label(), error * error));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** Ids do not repeat, so a cache would save no write, and would crowd out the sums. */
    static KTable<String, byte[]> table(StreamsBuilder builder, String topic) {
        Materialized<String, byte[], KeyValueStore<Bytes, byte[]>> store =
                Materialized.with(Serdes.String(), Serdes.ByteArray());
        return builder.table(topic, store.withCachingDisabled());
    }

    static void show(String model, Sums sums) {
        System.out.printf(
                "sums [\"%s\", %s, %s, %s]%n", model, sums.count(), sums.positives(), sums.error());
    }

    public static void main(String[] arguments) {
        Properties settings = new Properties();
        settings.put("bootstrap.servers", arguments[0]);
        settings.put("application.id", "streams-" + arguments[1]);
        settings.put("state.dir", arguments[3]);
        settings.put("topology.optimization", "all");
        settings.put("commit.interval.ms", "5000");
        settings.put("enable.metrics.push", "false");
        // The benchmark freezes a contestant while the others take their turns.
        settings.put("session.timeout.ms", "1800000");
        settings.put("max.poll.interval.ms", "1800000");

        StreamsBuilder builder = new StreamsBuilder();
        table(builder, arguments[1])
                .join(table(builder, arguments[2]), StreamsJob::pair)
                .groupBy((id, pair) -> pair, Grouped.with(Serdes.String(), SUMS))
                .reduce(
                        (sums, added) -> sums.plus(added, 1),
                        (sums, removed) -> sums.plus(removed, -1),
                        Materialized.with(Serdes.String(), SUMS))
                .toStream()
                .foreach(StreamsJob::show);
        new KafkaStreams(builder.build(settings), settings).start();
    }
}

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.state.Stores;

/** The standard job in Kafka Streams: one thread, exactly once, committing every 100 ms. */
public class StandardJob {
  @JsonIgnoreProperties(ignoreUnknown = true)
  public record Sample(double value, String quality) {}

  @JsonIgnoreProperties(ignoreUnknown = true)
  public record Body(List<Sample> samples) {}

  @JsonIgnoreProperties(ignoreUnknown = true)
  public record Update(Body body) {}

  record Totals(double sum, double min, double max, long count) {
    Totals add(double value) {
      return new Totals(sum + value, Math.min(min, value), Math.max(max, value), count + 1);
    }

    byte[] stored() {
      return ByteBuffer.allocate(32).putDouble(sum).putDouble(min).putDouble(max).putLong(count).array();
    }

    static Totals restored(byte[] bytes) {
      var from = ByteBuffer.wrap(bytes);
      return new Totals(from.getDouble(), from.getDouble(), from.getDouble(), from.getLong());
    }

    String rollup(long start) {
      return "{\"start\":" + start + ",\"avg\":" + sum / count + ",\"min\":" + min
          + ",\"max\":" + max + ",\"count\":" + count + "}";
    }
  }

  static final ObjectReader READER = new ObjectMapper().readerFor(Update.class);

  static Sample sampleOf(byte[] json) {
    try {
      return READER.<Update>readValue(json).body().samples().get(0);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  public static void main(String[] arguments) {
    Duration window = Duration.ofSeconds(10), grace = Duration.ofSeconds(1);
    Serde<Totals> totals = Serdes.serdeFrom(
        (topic, value) -> value == null ? null : value.stored(),
        (topic, bytes) -> bytes == null ? null : Totals.restored(bytes));
    var store = Stores.inMemoryWindowStore("windows", window.plus(grace), window, false);
    var builder = new StreamsBuilder();
    builder
        .stream(arguments[1], Consumed.with(Serdes.String(), Serdes.ByteArray())
            .withTimestampExtractor((record, before) ->
                Long.parseLong(new String(record.headers().lastHeader("recvMs").value()))))
        .mapValues(StandardJob::sampleOf)
        .filter((topic, sample) -> "GOOD".equals(sample.quality()))
        .mapValues(Sample::value)
        .groupByKey(Grouped.with(Serdes.String(), Serdes.Double()))
        .windowedBy(TimeWindows.ofSizeAndGrace(window, grace))
        .aggregate(
            () -> new Totals(0, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, 0),
            (topic, value, before) -> before.add(value),
            Materialized.<String, Totals>as(store).withKeySerde(Serdes.String()).withValueSerde(totals))
        .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
        .toStream()
        .map((slot, value) -> KeyValue.pair(slot.key(), value.rollup(slot.window().start())))
        .to(arguments[2], Produced.with(Serdes.String(), Serdes.String()));

    var settings = new Properties();
    settings.put("bootstrap.servers", arguments[0]);
    settings.put("application.id", arguments[3]);
    settings.put("state.dir", "streams");
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("commit.interval.ms", 100);
    settings.put("statestore.cache.max.bytes", 64 << 20);
    settings.put("producer.compression.type", "lz4");
    settings.put("producer.batch.size", 1 << 18);
    new KafkaStreams(builder.build(), settings).start();
  }
}

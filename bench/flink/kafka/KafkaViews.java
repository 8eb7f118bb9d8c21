import java.io.IOException;
import org.apache.flink.api.common.serialization.*;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.*;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;

/** The page view job from topic to topic, exactly once, warmed and timed as Peer does. Arguments: BROKER SCRATCH. */
public final class KafkaViews {
    public static void main(String[] args) throws Exception {
        run(args[0], args[1], "warm-up");
        System.out.printf("seconds=%.2f%n", run(args[0], args[1], "counts") / 1000.0);
    }

    static long run(String broker, String scratch, String topic) throws Exception {
        var env = Peer.environment("hashmap", scratch);
        var source = KafkaSource.<StreamQueries.View>builder().setBootstrapServers(broker).setTopics("views")
                .setStartingOffsets(OffsetsInitializer.earliest()).setBounded(OffsetsInitializer.latest())
                .setProperty("isolation.level", "read_committed").setProperty("max.poll.records", "10000")
                .setValueOnlyDeserializer(new Json()).build();
        var sink = KafkaSink.<String>builder().setBootstrapServers(broker)
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE).setTransactionalIdPrefix(topic)
                .setProperty("transaction.timeout.ms", "600000").setProperty("compression.type", "snappy")
                .setProperty("batch.size", "524288").setProperty("linger.ms", "10")
                .setRecordSerializer(KafkaRecordSerializationSchema.<String>builder().setTopic(topic)
                        .setValueSerializationSchema(new SimpleStringSchema()).build()).build();
        StreamQueries.countViews(env.fromSource(source, StreamQueries.watermarks((v, t) -> v.millis()), "views")).sinkTo(sink);
        return env.execute(topic).getNetRuntime();
    }

    static final class Json extends AbstractDeserializationSchema<StreamQueries.View> {
        public StreamQueries.View deserialize(byte[] message) throws IOException {
            return StreamQueries.View.READER.readValue(message);
        }
    }
}

import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;

/** Kafka's own clients, as the other end of the tests. */
public class Peer {
    static String broker, topic;

    public static void main(String[] args) throws Exception {
        broker = args[1];
        topic = args[2];
        switch (args[0]) {
            case "exchange" -> {
                write();
                read(args[3], Integer.parseInt(args[4]));
            }
            case "member" -> member(args[3], args[4]);
        }
    }

    /** Commits 100 numbered records in each codec, and aborts 100 others after each. */
    static void write() {
        int next = 0;
        for (String codec : List.of("none", "gzip", "snappy", "lz4", "zstd")) {
            Map<String, Object> config = Map.of("bootstrap.servers", broker, "compression.type", codec, "transactional.id", topic + codec);
            try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
                producer.initTransactions();
                producer.beginTransaction();
                for (int i = 0; i < 100; i++, next++) {
                    producer.send(new ProducerRecord<>(topic, "clé-" + next, "" + next));
                }
                producer.commitTransaction();
                producer.beginTransaction();
                for (int i = 0; i < 100; i++) {
                    producer.send(new ProducerRecord<>(topic, "" + i, "-1"));
                }
                producer.flush();
                producer.abortTransaction();
            }
        }
    }

    /** Prints the value and partition of a topic's records. */
    static void read(String from, int count) {
        Map<String, Object> config = Map.of("bootstrap.servers", broker, "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.assign(consumer.partitionsFor(from).stream().map(p -> new TopicPartition(from, p.partition())).toList());
            while (count > 0) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    System.out.println("[" + record.value() + "," + record.partition() + "]");
                    count--;
                }
            }
        }
    }

    /** Stays in a group with some assignors, and prints the values that it is dealt. */
    static void member(String group, String assignors) {
        Map<String, Object> config = Map.of("bootstrap.servers", broker, "group.id", group, "auto.offset.reset", "earliest",
            "partition.assignment.strategy", assignors, "heartbeat.interval.ms", 200, "auto.commit.interval.ms", 200);
        var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(topic));
        while (true) {
            consumer.poll(Duration.ofSeconds(1)).forEach(record -> System.out.println(record.value()));
        }
    }
}

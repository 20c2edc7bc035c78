import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.text.SimpleDateFormat;
import java.util.*;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.*;
import org.apache.kafka.connect.header.*;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.*;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** Prints a file of cases again, with what Kafka's own converters and transforms make of each record. */
@SuppressWarnings({"rawtypes", "unchecked"})
public class Records {
    static final long TIME = 1748779200123L;
    static final ObjectMapper JSON = new ObjectMapper();
    static final Properties config = new Properties();
    static JsonNode context;

    public static void main(String[] args) throws Exception {
        PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        for (String line : Files.readAllLines(Path.of(args[0]))) {
            if (line.startsWith("<")) continue;
            out.println(line);
            if (line.startsWith("==")) {
                config.clear();
                config.load(new StringReader("key.converter=StringConverter\nvalue.converter=JsonConverter\nvalue.converter.schemas.enable=false"));
                context = JSON.createObjectNode();
            } else if (line.startsWith("@")) {
                context = JSON.readTree(line.substring(2));
            } else if (line.startsWith(">")) {
                out.println("< " + outcome(line.substring(2)));
            } else if (!line.startsWith("!")) {
                config.load(new StringReader(line));
            }
        }
    }

    static String outcome(String value) throws Exception {
        boolean jmx = config.containsKey("jmx.url");
        ConnectRecord record;
        try {
            record = transform(jmx ? polled(value) : consumed(value));
        } catch (RuntimeException e) {
            return "failed";
        }
        if (record == null || record.value() == null || record.value().equals("")) return "skipped";
        Map<String, Object> seen = new TreeMap<>(), headers = new TreeMap<>();
        seen.put("value", jmx ? written("value", record.valueSchema(), record.value()) : plain(record.value()));
        if (record.key() != null) seen.put("key", jmx ? written("key", record.keySchema(), record.key()) : plain(record.key()));
        if (!record.topic().equals("logs")) seen.put("topic", record.topic());
        for (Header header : record.headers()) headers.compute(header.key(), (name, earlier) -> Objects.toString(header.value(), null));
        if (!headers.isEmpty()) seen.put("headers", headers);
        return JSON.writeValueAsString(seen);
    }

    static SinkRecord consumed(String text) throws Exception {
        SchemaAndValue key = read("key", context.path("key").textValue()), value = read("value", text);
        Headers headers = new ConnectHeaders();
        context.path("headers").properties().forEach(header -> headers.addString(header.getKey(), header.getValue().textValue()));
        return new SinkRecord(context.path("topic").asText("logs"), 3, key.schema(), key.value(), value.schema(), value.value(),
                42, TIME, TimestampType.CREATE_TIME, headers);
    }

    static SourceRecord polled(String attributes) throws Exception {
        Schema key = SchemaBuilder.struct().field("jmx.url", Schema.STRING_SCHEMA).field("bean", Schema.STRING_SCHEMA).field("timestamp", Schema.INT64_SCHEMA).build();
        Struct bean = new Struct(key).put("jmx.url", "/jndi/rmi://localhost:9999/jmxrmi").put("bean", "shop:type=Till").put("timestamp", TIME);
        Schema value = SchemaBuilder.map(Schema.STRING_SCHEMA, Schema.OPTIONAL_STRING_SCHEMA).build();
        return new SourceRecord(null, null, "logs", null, key, bean, value, JSON.readValue(attributes, TreeMap.class), TIME);
    }

    static ConnectRecord transform(ConnectRecord record) throws Exception {
        for (String alias : config.getProperty("transforms", "").split(",")) {
            if (alias.isEmpty() || record == null) break;
            Map<String, String> settings = below("transforms." + alias);
            if (settings.containsKey("predicate")) {
                Map<String, String> test = below("predicates." + settings.get("predicate"));
                Predicate predicate = (Predicate) create("transforms.predicates." + test.get("type"));
                predicate.configure(test);
                if (predicate.test(record) == Boolean.parseBoolean(settings.get("negate"))) continue;
            }
            Transformation transformation = (Transformation) create("transforms." + settings.get("type"));
            transformation.configure(settings);
            record = transformation.apply(record);
        }
        return record;
    }

    static Converter converter(String part) throws Exception {
        String name = config.getProperty(part + ".converter");
        Converter converter = (Converter) create((name.equals("JsonConverter") ? "json." : "storage.") + name);
        converter.configure(below(part + ".converter"), part.equals("key"));
        return converter;
    }

    static SchemaAndValue read(String part, String text) throws Exception {
        return converter(part).toConnectData("logs", text == null ? null : text.getBytes(StandardCharsets.UTF_8));
    }

    static String written(String part, Schema schema, Object value) throws Exception {
        return new String(converter(part).fromConnectData("logs", schema, value), StandardCharsets.UTF_8);
    }

    /** Spells structs and dates as the Splunk connector does. */
    static Object plain(Object value) {
        Map<Object, Object> members = new TreeMap<>();
        if (value instanceof Struct struct) {
            struct.schema().fields().forEach(field -> members.put(field.name(), plain(struct.get(field))));
        } else if (value instanceof Map map) {
            map.forEach((name, member) -> members.put(name, plain(member)));
        } else if (value instanceof java.util.Date date) {
            SimpleDateFormat format = new SimpleDateFormat("yyyy-MM-dd'T'HH:mm:ss.SSSZ");
            format.setTimeZone(TimeZone.getTimeZone("UTC"));
            return format.format(date);
        } else {
            return value;
        }
        return members;
    }

    static Object create(String name) throws Exception {
        return Class.forName("org.apache.kafka.connect." + name).getConstructor().newInstance();
    }

    static Map<String, String> below(String prefix) {
        Map<String, String> settings = new HashMap<>();
        for (String name : config.stringPropertyNames()) {
            if (name.startsWith(prefix + ".")) settings.put(name.substring(prefix.length() + 1), config.getProperty(name));
        }
        return settings;
    }
}

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.StringReader;
import java.nio.file.*;
import java.util.*;
import org.apache.kafka.common.config.types.Password;
import org.apache.kafka.common.security.JaasContext;

/** Reads a JSON list of properties files, and prints for each its properties, with the password of any JAAS line. */
public class Parsers {
    public static void main(String[] args) throws Exception {
        ObjectMapper json = new ObjectMapper();
        List<Properties> results = new ArrayList<>();
        for (String text : json.readValue(Path.of(args[0]).toFile(), String[].class)) {
            Properties properties = new Properties();
            try {
                properties.load(new StringReader(text));
                if (properties.get("jaas") instanceof String line) {
                    JaasContext context = JaasContext.loadClientContext(Map.of("sasl.jaas.config", new Password(line)));
                    properties.put("password", context.configurationEntries().get(0).getOptions().get("password"));
                }
                results.add(properties);
            } catch (IllegalArgumentException | org.apache.kafka.common.KafkaException e) {
                results.add(null);
            }
        }
        json.writeValue(System.out, results);
    }
}

import java.io.IOException;
import java.util.*;
import java.util.stream.Collectors;
import javax.management.*;
import javax.management.remote.*;

/**
 * Polls with the JDK's own client, making the calls that kafka-connect-jmx makes.
 * Arguments: URL, pattern, number of polls, and optionally user and password. It
 * prints the last poll as JSON, and the seconds that each took on standard error.
 * With -Dbulk=true it reads each bean with one call, which is quicker.
 */
public class Client {
    public static void main(String[] args) throws Exception {
        TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
        Map<String, ?> login = args.length > 3 ? Map.of(JMXConnector.CREDENTIALS, Arrays.copyOfRange(args, 3, 5)) : Map.of();
        try (JMXConnector connector = JMXConnectorFactory.connect(new JMXServiceURL(args[0]), login)) {
            Map<String, Map<String, String>> beans = Map.of();
            for (int i = 0; i < Integer.parseInt(args[2]); i++) {
                long start = System.nanoTime();
                beans = poll(connector, new ObjectName(args[1]));
                System.err.println((System.nanoTime() - start) / 1e9);
            }
            System.out.println(json(beans));
        }
    }

    static Map<String, Map<String, String>> poll(JMXConnector connector, ObjectName pattern) throws Exception {
        Map<String, Map<String, String>> beans = new TreeMap<>();
        for (ObjectName name : checked(connector).queryNames(pattern, null)) {
            Map<String, String> values = new TreeMap<>();
            String[] readable = Arrays.stream(checked(connector).getMBeanInfo(name).getAttributes())
                .filter(MBeanAttributeInfo::isReadable).map(MBeanAttributeInfo::getName).toArray(String[]::new);
            for (Attribute attribute : read(connector, name, readable)) {
                values.put(attribute.getName(), Objects.toString(attribute.getValue(), null));
            }
            beans.put(name.getCanonicalName(), values);
        }
        return beans;
    }

    static List<Attribute> read(JMXConnector connector, ObjectName bean, String[] names) throws Exception {
        if (Boolean.getBoolean("bulk")) {
            return connector.getMBeanServerConnection().getAttributes(bean, names).asList();
        }
        List<Attribute> attributes = new ArrayList<>();
        for (String name : names) {
            try {
                attributes.add(new Attribute(name, checked(connector).getAttribute(bean, name)));
            } catch (JMException | IOException | RuntimeException leftOut) {
                // as the connector does
            }
        }
        return attributes;
    }

    /** The connector tests its connection before every call. */
    static MBeanServerConnection checked(JMXConnector connector) throws IOException {
        connector.getConnectionId();
        return connector.getMBeanServerConnection();
    }

    static String json(Object value) {
        if (value instanceof Map<?, ?> map) {
            return map.entrySet().stream().map(e -> json(e.getKey()) + ":" + json(e.getValue())).collect(Collectors.joining(",\n", "{", "}"));
        }
        if (value == null) {
            return "null";
        }
        StringBuilder text = new StringBuilder("\"");
        for (char c : value.toString().toCharArray()) {
            text.append(c < ' ' || c > '~' || c == '"' || c == '\\' ? String.format("\\u%04x", (int) c) : c);
        }
        return text + "\"";
    }
}

import java.io.*;
import java.lang.management.ManagementFactory;
import java.math.*;
import java.net.URI;
import java.time.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import javax.management.*;
import javax.management.openmbean.*;

/** A JVM to poll. Its argument is the number of beans to add to the domain "load". */
public class Fixture {
    public static void main(String[] args) throws Exception {
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        Map<String, Object> beans = new LinkedHashMap<>();
        beans.put("same:type=Scalars", scalars());
        beans.put("same:type=Numbers", numbers());
        beans.put("same:type=Collections", collections());
        beans.put("same:type=Open", new Open());
        beans.put("same:type=Table", new Bag().with("Rows", table()));
        beans.put("same:type=Empty", new Bag());
        beans.put("same:type=Odd,b=\"x,y=\\\"z\\\"\",a-b=1,a=2,B=\u00e9", new Bag().with("Value", 1));
        beans.put("differs:type=Opaque", new Bag().with("Longs", new long[] {1, -2}).with("Strings", new String[] {"a", null})
            .with("Point", new Point()).with("Hashed", new HashMap<>(Map.of("k", List.of(1)))));
        beans.put("bad:type=Values", badValues());
        beans.put("bad:type=NoBulk", new Bag() {
            public AttributeList getAttributes(String[] names) { throw new UnsupportedOperationException(); }
        }.with("Good", 1));
        Bag noInfo = new Bag();
        beans.put("bad:type=NoInfo", noInfo);
        beans.put("slow:type=Getter", new Bag().with("Good", 1).with("Stuck", (Callable<Object>) () -> new SynchronousQueue<>().take()));
        Bag growing = new Bag();
        beans.put("live:type=Growing", growing.with("Polls", (Callable<Object>) () -> growing.with("Added", true).values.size()));
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            beans.put("load:type=Meter,name=m" + i, new Meter(i));
        }
        for (var bean : beans.entrySet()) {
            server.registerMBean(bean.getValue(), new ObjectName(bean.getKey()));
        }
        noInfo.describable = false;
        System.err.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }

    static Bag scalars() throws Exception {
        return new Bag().with("Null", null).with("True", true).with("Byte", (byte) -1).with("Short", (short) -300).with("Int", 70000)
            .with("Long", Long.MIN_VALUE).with("Char", '\u20ac').with("Float", 0.1f).with("Double", 300.0).with("NaN", Double.NaN)
            .with("Text \0\ud83d\ude00", "a\"b\n\0\u00e9\ud83d\ude00").with("Enum", TimeUnit.SECONDS)
            .with("Name", new ObjectName("d:z=1,a=2")).with("Date", new Date(1516713540685L)).with("Instant", Instant.ofEpochSecond(5, 120_000_000))
            .with("Duration", Duration.ofMillis(-3_723_500)).with("Decimal", new BigDecimal("-12.340")).with("Big", BigInteger.TEN.pow(25))
            .with("Atomic", new AtomicLong(7)).with("Flag", new AtomicBoolean(true)).with("Id", new UUID(-2, 5))
            .with("Uri", URI.create("kafka://a/b")).with("Failure", new IOException("full"));
    }

    static Bag numbers() {
        Object[] numbers = {0.0, -0.0, 0.001, 9.9e-4, 9999999.0, 1e7, 6.6670434e7, 2.5733506471e11, 0.3663979748184665, Double.MIN_VALUE,
            Double.MAX_VALUE, Double.NEGATIVE_INFINITY, Float.MIN_VALUE, 1.6777216e7f, 0.001f, new BigDecimal("0.000001"), new BigDecimal("1E-7"),
            new BigDecimal("1.20E+5"), new BigDecimal("0.00"), Duration.ZERO, Duration.ofHours(30), Duration.ofSeconds(10), Duration.ofNanos(-1),
            Instant.EPOCH, Instant.ofEpochSecond(1000, 1), "x".repeat(70_000)};
        Bag bag = new Bag();
        for (int i = 0; i < numbers.length; i++) {
            bag.with("N" + i, numbers[i]);
        }
        return bag;
    }

    static Bag collections() {
        List<Object> list = Arrays.asList("a", 2);
        Map<String, Integer> map = new TreeMap<>(Map.of("a", 1, "b", 2));
        Object[] all = {list, new ArrayList<>(list), new LinkedList<>(list), new ArrayDeque<>(list), new Vector<>(list), new LinkedHashSet<>(list),
            new CopyOnWriteArrayList<>(list), new TreeSet<>(map.keySet()), List.of(1, 2), Set.of(1), Collections.unmodifiableList(list),
            Collections.synchronizedList(list), Collections.emptyList(), Collections.singleton(1), map, new LinkedHashMap<>(map),
            new ConcurrentHashMap<>(map), new Hashtable<>(Map.of("a", 1)), Map.of("a", 1), Collections.unmodifiableMap(map),
            Collections.emptyMap(), Collections.singletonMap(1, null), new EnumMap<>(Map.of(TimeUnit.DAYS, 1))};
        Bag bag = new Bag();
        for (int i = 0; i < all.length; i++) {
            bag.with("C" + i, all[i]);
        }
        return bag;
    }

    static TabularData table() throws OpenDataException {
        String[] names = {"id", "name"};
        CompositeType row = new CompositeType("Row", "a row", names, names, new OpenType<?>[] {SimpleType.INTEGER, SimpleType.STRING});
        TabularData table = new TabularDataSupport(new TabularType("Table", "a table", row, names));
        table.put(new CompositeDataSupport(row, names, new Object[] {2, "b"}));
        table.put(new CompositeDataSupport(row, names, new Object[] {1, "a"}));
        return table;
    }

    static Bag badValues() {
        List<Object> cycle = new ArrayList<>(), doubling = List.of("x".repeat(1000)), deep = new ArrayList<>();
        cycle.add(cycle);
        for (int i = 0; i < 40; i++) {
            doubling = List.of(doubling, doubling);
        }
        for (int i = 0; i < 120; i++) {
            deep = new ArrayList<>(List.of(deep));
        }
        return new Bag().with("A", 1).with("Cycle", cycle).with("Deep", deep).with("Doubling", doubling).with("External", LocalDate.EPOCH)
            .with("Headless", new Headless()).with("M", 2).with("NotSerializable", List.of(1, new Object()))
            .with("Throws", (Callable<Object>) () -> { throw new IllegalStateException("no"); }).with("WriterThrows", new WriterThrows()).with("Z", 3);
    }

    static class Point implements Serializable {
        int x = 1;
        String label = "p";
    }

    /** Declares a field, and does not write it. */
    static class Headless implements Serializable {
        String unwritten;
        private void writeObject(ObjectOutputStream out) throws IOException { out.writeInt(1); }
    }

    static class WriterThrows implements Serializable {
        private void writeObject(ObjectOutputStream out) { throw new IllegalStateException("no"); }
    }

    /** A dynamic bean. A value that is a Callable is called each time that it is read. */
    static class Bag implements DynamicMBean {
        final Map<String, Object> values = Collections.synchronizedMap(new LinkedHashMap<>());
        volatile boolean describable = true;

        Bag with(String name, Object value) {
            values.put(name, value);
            return this;
        }

        public Object getAttribute(String name) throws MBeanException {
            try {
                return values.get(name) instanceof Callable<?> getter ? getter.call() : values.get(name);
            } catch (Exception e) {
                throw new MBeanException(e);
            }
        }

        public AttributeList getAttributes(String[] names) {
            AttributeList list = new AttributeList();
            for (String name : names) {
                try {
                    list.add(0, new Attribute(name, getAttribute(name)));
                } catch (MBeanException leftOut) {
                    // as the JDK's own beans do
                }
            }
            return list;
        }

        public MBeanInfo getMBeanInfo() {
            if (!describable) {
                throw new IllegalStateException("no description");
            }
            List<MBeanAttributeInfo> attributes = new ArrayList<>();
            values.forEach((name, value) -> attributes.add(new MBeanAttributeInfo(name, "java.lang.Object", "", true, false, false)));
            attributes.add(new MBeanAttributeInfo("WriteOnly", "int", "", false, true, false));
            return new MBeanInfo("Bag", "", attributes.toArray(MBeanAttributeInfo[]::new), null, null, null);
        }

        public void setAttribute(Attribute attribute) { throw new UnsupportedOperationException(); }
        public AttributeList setAttributes(AttributeList attributes) { throw new UnsupportedOperationException(); }
        public Object invoke(String name, Object[] arguments, String[] signature) { throw new UnsupportedOperationException(); }
    }

    public static class Usage {
        public long getUsed() { return 5; }
        public long[] getHistory() { return new long[] {1, 2}; }
    }

    public interface OpenMXBean {
        Usage getUsage();
        Map<String, Usage> getPools();
    }

    public static class Open implements OpenMXBean {
        public Usage getUsage() { return new Usage(); }
        public Map<String, Usage> getPools() { return Map.of("eden", new Usage()); }
    }

    /** Ten attributes, like those of a Kafka broker's meters. */
    public interface MeterMBean {
        long getCount();
        default double getMin() { return 0; }
        default double getMax() { return getCount() * 1e5; }
        default double getMean() { return getCount() / 3.0; }
        default double getMeanRate() { return getCount() / 7.0; }
        default double getOneMinuteRate() { return getCount() / 60.0; }
        default double getFiveMinuteRate() { return getCount() / 300.0; }
        default double getFifteenMinuteRate() { return getCount() / 900.0; }
        default String getEventType() { return "requests"; }
        default TimeUnit getRateUnit() { return TimeUnit.SECONDS; }
    }

    public record Meter(long getCount) implements MeterMBean {}
}

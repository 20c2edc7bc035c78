import java.io.ByteArrayOutputStream;
import java.io.File;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Map;
import java.util.UUID;
import org.apache.avro.Conversions;
import org.apache.avro.Schema;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;

/** Prints one record in hex, twice: plainly, then in blocks that carry their sizes. */
public class WriteAvro {
    public static void main(String[] args) throws Exception {
        Schema schema = new Schema.Parser().parse(new File(args[0]));
        GenericData data = new GenericData();
        data.addLogicalTypeConversion(new Conversions.DecimalConversion());
        data.addLogicalTypeConversion(new Conversions.UUIDConversion());
        data.addLogicalTypeConversion(new TimeConversions.TimestampMicrosConversion());
        data.addLogicalTypeConversion(new TimeConversions.DateConversion());

        Object[] values = {
            Integer.MIN_VALUE, Long.MAX_VALUE, 0.1f, 5.0, true, "\u00e9\"\n", ByteBuffer.wrap(new byte[] {-1, 0}),
            new GenericData.EnumSymbol(schema.getField("color").schema(), "GREEN"), Arrays.asList(null, "a", -3L), Map.of("k", 7),
            Instant.parse("1969-07-20T20:17:40.000001Z"), LocalDate.of(2024, 2, 29), new BigDecimal("-123456789012345678901234.560"),
            UUID.fromString("00010203-0405-4607-8809-0a0b0c0d0e0f"), null,
        };
        GenericData.Record record = new GenericData.Record(schema);
        for (int i = 0; i < values.length; i++) {
            record.put(i, values[i]);
        }
        for (boolean blocks : new boolean[] {false, true}) {
            ByteArrayOutputStream out = new ByteArrayOutputStream();
            Encoder encoder = blocks ? EncoderFactory.get().blockingBinaryEncoder(out, null) : EncoderFactory.get().binaryEncoder(out, null);
            new GenericDatumWriter<>(schema, data).write(record, encoder);
            encoder.flush();
            System.out.println(HexFormat.of().formatHex(out.toByteArray()));
        }
    }
}

import java.text.SimpleDateFormat;
import java.time.*;
import java.time.format.DateTimeFormatter;
import java.util.*;

/** Prints, as JSON lines, how Java writes moments in some patterns and reads them back. */
public class DatePatterns {
    static final String[] SIMPLE = {
        "MMM dd yyyy HH:mm:ss.SSS zzz", "yyyy-MM-dd'T'HH:mm:ss.SSS", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "yyyy-MM-dd'T'HH:mm:ssXX",
        "[dd/MMM/yyyy:HH:mm:ss Z]", "EEE, d MMM yyyy HH:mm:ss z", "EEEE, MMMM d, y h:mm a", "yyMMddHHmmssZ", "yyyyMMddHHmmssSSS",
        "M/d/yy K:m:s a", "yyyy.DDD kk 'o''clock'", "yyyy-MM-dd HH:mm:ss,SSS", "yyyy-MM-dd hh:mm",
    };
    static final String[] MODERN = {
        "uuuu-MM-dd'T'HH:mm:ss.SSSSSSxxx", "uuuu-MM-dd HH:mm:ss.SSSSSSSSS VV", "uuuu-MM-dd HH:mm:ss.SX", "uuuu-LL-dd HH:mmZZZZZ", "uuuuMMdd HHmmx",
    };

    public static void main(String[] args) throws Exception {
        var random = new Random(1);
        for (var zone : List.of("UTC", "America/Los_Angeles", "Europe/Paris", "Asia/Kolkata", "Australia/Adelaide")) {
            for (int i = 0; i < 40; i++) {
                var moment = Instant.ofEpochSecond(random.nextInt(946684800, 1900000000), random.nextInt(1000000000));
                for (var pattern : SIMPLE) {
                    var format = new SimpleDateFormat(pattern, Locale.US);
                    format.setTimeZone(TimeZone.getTimeZone(zone));
                    var text = format.format(Date.from(moment));
                    print(pattern, zone, moment, text, format.parse(text).toInstant());
                }
                for (var pattern : MODERN) {
                    var format = DateTimeFormatter.ofPattern(pattern, Locale.US);
                    var text = format.format(moment.atZone(ZoneId.of(zone)));
                    print(pattern, zone, moment, text, ZonedDateTime.parse(text, format).toInstant());
                }
            }
        }
    }

    static void print(String pattern, String zone, Instant moment, String text, Instant read) {
        System.out.printf("{\"pattern\":\"%s\",\"zone\":\"%s\",\"moment\":\"%s\",\"text\":\"%s\",\"read\":\"%s\"}%n", pattern, zone, moment, text, read);
    }
}

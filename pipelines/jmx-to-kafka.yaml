# Writes one record for each bean of a JVM, with the key and value of
# kafka-connect-jmx. See docs/migrate/kafka-connect-jmx.md.
sources:
  jvm:
    type: jmx
    url: ${JMX_URL:-localhost:9999}
    username: ${JMX_USERNAME:-}
    password: ${JMX_PASSWORD:-}
    beans: ${JMX_BEANS:-*:*}
    interval: ${JMX_INTERVAL:-10s}
    values: string

sinks:
  kafka:
    type: kafka
    inputs: [jvm]
    brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
    topic: ${KAFKA_TOPIC:-connect-jmx}
    key:
      jmx.url: "{{ regex_replace($meta.url, '^[^/]*//[^/]*(/.*)$', '$1') }}" # the URL's path
      bean: "{{ $meta.bean }}"
      timestamp: "{{ format_time($meta.time, 'unix_ms') }}"

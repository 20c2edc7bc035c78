http: {enabled: false}
metrics: {none: {}}
logger: {level: WARN}
input:
  batched:
    child:
      socket_server: {network: tcp, address: "127.0.0.1:${LISTEN_PORT}"}
    policy: {count: 1000, period: 100ms}
pipeline:
  processors:
    - parse_log: {format: syslog_rfc5424}
output:
  kafka_franz:
    seed_brokers: ["${KAFKA_BROKERS}"]
    topic: ${OUTPUT_TOPIC}
    compression: none
    max_in_flight: 8

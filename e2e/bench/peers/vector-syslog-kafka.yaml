data_dir: ${OUTPUT_DIR}
sources:
  in: {type: syslog, mode: tcp, address: "127.0.0.1:${LISTEN_PORT}"}
sinks:
  out:
    type: kafka
    inputs: [in]
    bootstrap_servers: ${KAFKA_BROKERS}
    topic: ${OUTPUT_TOPIC}
    encoding: {codec: json}
    buffer: {max_events: 10000}

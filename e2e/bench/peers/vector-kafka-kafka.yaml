data_dir: ${OUTPUT_DIR}
acknowledgements: {enabled: true}
sources:
  in:
    type: kafka
    bootstrap_servers: ${KAFKA_BROKERS}
    topics: ["${TOPIC}"]
    group_id: ${GROUP}
    auto_offset_reset: earliest
    librdkafka_options: {fetch.queue.backoff.ms: "10"}
transforms:
  # Parsing only in the condition leaves the record as it came, so it is not encoded again.
  wanted: {type: filter, inputs: [in], condition: parse_json!(.message).level != "DEBUG"}
sinks:
  out:
    type: kafka
    inputs: [wanted]
    bootstrap_servers: ${KAFKA_BROKERS}
    topic: ${OUTPUT_TOPIC}
    encoding: {codec: raw_message}
    buffer: {max_events: 10000}

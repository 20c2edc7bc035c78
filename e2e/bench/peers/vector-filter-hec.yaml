data_dir: ${OUTPUT_DIR}
# Keeps what the source knows, such as the offset, out of the event.
schema: {log_namespace: true}
acknowledgements: {enabled: true}
sources:
  in:
    type: kafka
    bootstrap_servers: ${KAFKA_BROKERS}
    topics: ["${TOPIC}"]
    group_id: ${GROUP}
    auto_offset_reset: earliest
    librdkafka_options: {fetch.queue.backoff.ms: "10"}
    decoding: {codec: json}
transforms:
  wanted: {type: filter, inputs: [in], condition: .level != "DEBUG"}
sinks:
  out:
    type: splunk_hec_logs
    inputs: [wanted]
    endpoint: ${URL}
    default_token: bench-token
    index: main
    encoding: {codec: json}
    acknowledgements: {indexer_acknowledgements_enabled: false}
    batch: {timeout_secs: 0.1}
    request: {concurrency: 8}

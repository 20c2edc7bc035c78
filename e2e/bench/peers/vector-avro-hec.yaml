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
    decoding:
      codec: avro
      avro:
        strip_schema_id_prefix: false
        schema: |
          {"type": "record", "name": "Log", "fields": [
            {"name": "id", "type": "long"}, {"name": "ts", "type": "string"}, {"name": "level", "type": "string"},
            {"name": "service", "type": "string"}, {"name": "host", "type": "string"}, {"name": "trace_id", "type": "string"},
            {"name": "duration_ms", "type": "double"},
            {"name": "http", "type": {"type": "record", "name": "Http", "fields": [
              {"name": "method", "type": "string"}, {"name": "path", "type": "string"},
              {"name": "status", "type": "int"}, {"name": "user_agent", "type": "string"}]}},
            {"name": "user", "type": {"type": "record", "name": "User", "fields": [
              {"name": "id", "type": "long"}, {"name": "email", "type": "string"}]}},
            {"name": "message", "type": "string"}]}
sinks:
  out:
    type: splunk_hec_logs
    inputs: [in]
    endpoint: ${URL}
    default_token: bench-token
    encoding: {codec: json}
    acknowledgements: {indexer_acknowledgements_enabled: false}
    batch: {timeout_secs: 0.1}
    request: {concurrency: 8}

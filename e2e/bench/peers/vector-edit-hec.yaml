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
  wanted:
    type: filter
    inputs: [in]
    condition: |
      !includes(["debug", "trace"], downcase!(.level)) && (starts_with!(.http.path, "/api") || to_float!(.duration_ms) > 1000000)
  edited:
    type: remap
    inputs: [wanted]
    # Spares a copy of each event, which is otherwise kept in case of an error.
    drop_on_error: true
    source: |
      .route = string!(.http.method) + " " + string!(.service)
      .slow = to_float!(.duration_ms) / 1000 > 0.1
      del(.user.id)
      del(.http.user_agent)
sinks:
  out:
    type: splunk_hec_logs
    inputs: [edited]
    endpoint: ${URL}
    default_token: bench-token
    sourcetype: "{{ service }}"
    # Vector otherwise refuses a template that has no fixed prefix.
    dangerously_allow_unconfined_template_resolution: true
    encoding: {codec: json}
    acknowledgements: {indexer_acknowledgements_enabled: false}
    batch: {timeout_secs: 0.1}
    request: {concurrency: 8}

receivers:
  kafka:
    brokers: ["${env:KAFKA_BROKERS}"]
    group_id: ${env:GROUP}
    initial_offset: earliest
    logs: {topics: ["${env:TOPIC}"], encoding: json}
    max_fetch_size: 16777216
    max_partition_fetch_size: 4194304
    max_fetch_wait: 100ms
processors:
  batch: {send_batch_size: 1000, timeout: 100ms}
  filter:
    error_mode: silent
    log_conditions: ['log.body["level"] == "DEBUG"']
exporters:
  splunk_hec:
    endpoint: ${env:URL}/services/collector/event
    token: bench-token
    index: main
    disable_compression: true
    profiling_data_enabled: false
    max_content_length_logs: 8388608
    sending_queue: {num_consumers: 4, queue_size: 16, block_on_overflow: true}
service:
  telemetry: {metrics: {level: none}, logs: {level: warn}}
  pipelines:
    logs: {receivers: [kafka], processors: [batch, filter], exporters: [splunk_hec]}

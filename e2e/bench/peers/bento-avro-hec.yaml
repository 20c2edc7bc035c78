http: {enabled: false}
metrics: {none: {}}
logger: {level: WARN}
input:
  kafka_franz:
    seed_brokers: ["${KAFKA_BROKERS}"]
    topics: ["${TOPIC}"]
    consumer_group: ${GROUP}
    auto_offset_reset: earliest
    checkpoint_limit: 16000
    fetch_max_partition_bytes: 4MiB
    fetch_max_wait: 100ms
    batching: {count: 1000, period: 100ms}
pipeline:
  processors:
    - avro: {operator: to_json, encoding: binary, schema_path: "file://${PWD}/pipelines/log.avsc"}
    - mapping: 'root = "{\"event\":" + content().string() + "}"'
    - archive: {format: lines}
output:
  # The splunk_hec output would map each event a second time.
  http_client:
    url: ${URL}/services/collector/event
    headers: {Authorization: Splunk bench-token}
    max_in_flight: 8

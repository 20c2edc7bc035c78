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
    - mapping: 'root = if this.level == "DEBUG" { deleted() }'
output:
  kafka_franz:
    seed_brokers: ["${KAFKA_BROKERS}"]
    topic: ${OUTPUT_TOPIC}
    compression: none
    max_in_flight: 8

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
    - mutation: |
        let wanted = this.http.path.has_prefix("/api") || this.duration_ms > 1000000
        root = if ["debug", "trace"].contains(this.level.lowercase()) || !$wanted { deleted() }
    - mutation: |
        root.route = this.http.method + " " + this.service
        root.slow = this.duration_ms / 1000 > 0.1
        root.user.id = deleted()
        root.http.user_agent = deleted()
    - mutation: 'root = {"sourcetype": this.service, "event": this}'
    - archive: {format: lines}
output:
  # The splunk_hec output would map each event a second time.
  http_client:
    url: ${URL}/services/collector/event
    headers: {Authorization: Splunk bench-token}
    max_in_flight: 8

# Reads JSON logs from Kafka, drops the debug ones, and sends the rest to Splunk.
# An offset is committed only once Splunk has its event.
sources:
  logs:
    type: kafka
    brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
    topics: ["${KAFKA_TOPICS:-logs}"]
    group: ${KAFKA_GROUP:-logs-to-splunk}

transforms:
  wanted:
    type: filter
    inputs: [logs]
    when: level != "DEBUG"

sinks:
  splunk:
    type: splunk_hec
    inputs: [wanted]
    urls: ["${HEC_URLS:-https://localhost:8088}"]
    token: ${HEC_TOKEN}
    index: ${HEC_INDEX:-main}
    source: "{{ $meta.topic }}"
    sourcetype: _json

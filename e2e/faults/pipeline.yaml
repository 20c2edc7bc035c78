name: faults
sources:
  in: {type: kafka, brokers: ["${BROKERS}"], topics: ["${TOPIC}"], group: faults, session_timeout: 3s}
transforms:
  wanted: {type: filter, inputs: [in], when: kind != "debug" and id != -REVISION}
  by_kind:
    type: route
    inputs: [wanted]
    routes: {metrics: kind == "metric", audit: kind == "audit"}
sinks:
  splunk:
    type: splunk_hec
    inputs: [by_kind.rest, by_kind.audit]
    urls: ["${HEC_URL}"]
    token: ${HEC_TOKEN}
    index: "{{ kind == 'stray' ? kind + hash[:1] : 'main' }}"
    host: hREVISION
    timeout: ${TIMEOUT}
    ack_timeout: ${TIMEOUT}
    ack_poll_interval: 100ms
    rest_after_error: 200ms
    compression: none
  influx:
    type: influxdb
    inputs: [by_kind.metrics]
    url: ${INFLUXDB_URL}
    database: faults
    queue: {max_bytes: 256KiB, when_full: spill}
    measurement: events
    time: "{{ parse_time(1700000000000 + id, 'unix_ms') }}"
    fields: {record: "{{ toJSON($event) }}"}
  audit: {type: file, inputs: [by_kind.audit], path: audit.ndjson}
  strays: {type: kafka, inputs: [splunk.rejected], brokers: ["${BROKERS}"], topic: "${REJECTED_TOPIC}"}

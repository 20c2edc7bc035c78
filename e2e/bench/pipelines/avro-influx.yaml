sources:
  in:
    type: kafka
    brokers: ["${KAFKA_BROKERS}"]
    topics: ["${TOPIC}"]
    group: ${GROUP}
    format: avro
    schemas: measurement.avsc
    framing: none
sinks:
  out:
    type: influxdb
    inputs: [in]
    url: ${URL}
    database: bench
    compression: none
    measurement: "{{ header.type }}"
    time: "{{ parse_time(header.time, 'unix_ms') }}"
    tags: {host: "{{ header.host }}", oid: "{{ header.oid }}"}
    fields: "{{ body }}"

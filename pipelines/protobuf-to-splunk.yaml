# Decodes Protobuf records from Kafka, drops the debug ones, and sends the rest to
# Splunk as JSON. The .proto file types the fields, so a typo fails `validate`.
#
# For records from Confluent's serializer, replace `schemas` with
# `registry: https://registry.example.com`, or keep it and add `framing: confluent`.
sources:
  requests:
    type: kafka
    brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
    topics: ["${KAFKA_TOPICS:-requests}"]
    group: ${KAFKA_GROUP:-protobuf-to-splunk}
    format: protobuf
    schemas: schemas/requests.proto

transforms:
  wanted:
    type: filter
    inputs: [requests]
    when: level != "DEBUG"

sinks:
  splunk:
    type: splunk_hec
    inputs: [wanted]
    urls: ["${HEC_URLS:-https://localhost:8088}"]
    token: ${HEC_TOKEN}
    index: ${HEC_INDEX:-main}
    sourcetype: "protobuf:{{ $meta.schema }}"
    host: "{{ host }}"
    time: "{{ time ?? $meta.time }}"

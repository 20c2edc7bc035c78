# Stores measurements from Kafka in InfluxDB. Each has a `header` and a `body`:
# header.type is the measurement, header.time its time in milliseconds, the rest
# of the header its tags, and the body its fields.
x-kafka: &kafka
  type: kafka
  brokers: ["${KAFKA_BROKERS:-localhost:9092}"]

sources:
  avro:
    <<: *kafka
    topics: ["${AVRO_TOPICS:-measurements-avro}"]
    group: ${KAFKA_GROUP:-avro-to-influxdb}
    format: avro
    framing: byte # the first byte of a record is its schema's id
    schemas:
      1: schemas/snmp_float.avsc
      2: schemas/snmp_int.avsc
      3: schemas/snmp_string.avsc
  json:
    <<: *kafka
    topics: ["${JSON_TOPICS:-measurements-json}"]
    group: ${KAFKA_GROUP:-avro-to-influxdb}-json
    format: json

transforms:
  points:
    type: map
    inputs: [avro, json]
    steps:
      - reject: a measurement needs header.type, and header.time in milliseconds
        when: header.type == nil or parse_time(header.time, "unix_ms") == nil
      - set:
          measurement: "{{ replace(header.type, ' ', '_') }}"
          $meta.time: "{{ parse_time(header.time, 'unix_ms') }}"
      - remove: [header.type, header.time]

sinks:
  influxdb:
    type: influxdb
    inputs: [points]
    url: ${INFLUXDB_URL:-http://localhost:8086}
    database: ${INFLUXDB_DATABASE:-measurements}
    create: true
    measurement: "{{ measurement }}"
    tags: "{{ header }}"
    fields: "{{ body }}"
    integers: float # a field keeps its first type, so 5 must not shut out 5.5

# Stores Avro measurements from Kafka in Cassandra, with a table for each schema.
# A schema's port carries its types, from which `create` makes the columns.
x-row: &row
  type: map
  steps:
    - merge: "{{ header }}"
    - merge: "{{ body }}"
    - set:
        time: "{{ parse_time(header.time, 'unix_ms') }}"
        type: "{{ trimPrefix(replace(header.type, ' ', '_'), '_') }}"
    - remove: [header, body]

x-table: &table
  type: cassandra
  hosts: ["${CASSANDRA_HOSTS:-localhost:9042}"]
  keyspace: ${CASSANDRA_KEYSPACE:-measurements}
  create: true
  # With only time and type, two targets that report at one instant would share a row.
  primary_key: [time, type, tom, address, oid]

sources:
  avro:
    type: kafka
    brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
    topics: ["${AVRO_TOPICS:-measurements-avro}"]
    group: ${KAFKA_GROUP:-avro-to-cassandra}
    format: avro
    framing: byte # the first byte of a record is its schema's id
    schemas:
      1: schemas/snmp_float.avsc
      2: schemas/snmp_int.avsc
      3: schemas/snmp_string.avsc

transforms:
  floats: {<<: *row, inputs: [avro.SNMPFloat]}
  ints: {<<: *row, inputs: [avro.SNMPInt]}
  strings: {<<: *row, inputs: [avro.SNMPString]}

sinks:
  snmpfloat: {<<: *table, inputs: [floats], table: snmpfloat}
  snmpint: {<<: *table, inputs: [ints], table: snmpint}
  snmpstring: {<<: *table, inputs: [strings], table: snmpstring}

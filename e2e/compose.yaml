# The servers for `just e2e-containers`. containers.env gives the harness their addresses.
name: dataflow-e2e

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:9092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  splunk:
    image: splunk/splunk:10.0.1
    environment:
      SPLUNK_START_ARGS: --accept-license
      SPLUNK_GENERAL_TERMS: --accept-sgt-current-at-splunk-com
      SPLUNK_PASSWORD: e2e-admin-password
      SPLUNK_HEC_TOKEN: 00000000-1111-2222-3333-444444444444
    ports: ["127.0.0.1:8088:8088", "127.0.0.1:8089:8089"]

  influxdb:
    image: influxdb:1.11.8
    environment:
      INFLUXDB_REPORTING_DISABLED: "true"
    ports: ["127.0.0.1:8086:8086"]
    healthcheck:
      test: [CMD, influx, -execute, SHOW DATABASES]
      interval: 5s
      retries: 12

  cassandra:
    image: cassandra:5.0.5
    environment:
      MAX_HEAP_SIZE: 1G
      CASSANDRA_BROADCAST_RPC_ADDRESS: 127.0.0.1
    ports: ["127.0.0.1:9042:9042"]
    healthcheck:
      test: [CMD, cqlsh, -e, DESCRIBE KEYSPACES]
      interval: 10s
      timeout: 20s
      retries: 30

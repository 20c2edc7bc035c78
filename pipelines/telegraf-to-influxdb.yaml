# Line protocol, as Telegraf's Kafka output writes it, goes to InfluxDB. Each point
# is validated and leaves as its own bytes. See docs/influxdb.md.

sources:
  metrics:
    type: kafka
    brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
    topics: ["${KAFKA_TOPIC:-telegraf}"]
    group: ${KAFKA_GROUP:-telegraf-to-influxdb}
    format: influx

sinks:
  influxdb:
    type: influxdb
    inputs: [metrics]
    url: ${INFLUXDB_URL:-http://localhost:8086}
    database: ${INFLUXDB_DATABASE:-telegraf}
    create: true
    # `float` suits a database that already holds every number as a float.
    integers: ${INFLUXDB_INTEGERS:-keep}

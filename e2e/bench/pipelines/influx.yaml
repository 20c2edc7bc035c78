sources:
  in:
    type: kafka
    brokers: ["${KAFKA_BROKERS}"]
    topics: ["${TOPIC}"]
    group: ${GROUP}
    format: influx
sinks:
  out: {type: influxdb, inputs: [in], url: "${URL}", database: bench, compression: none}

sources:
  in: {type: file, paths: ["${INPUT}"]}
sinks:
  out:
    type: kafka
    inputs: [in]
    brokers: ["${KAFKA_BROKERS}"]
    topic: ${TOPIC}
    compression: none
    format: ${FORMAT}
    schemas: ${SCHEMA}
    framing: none

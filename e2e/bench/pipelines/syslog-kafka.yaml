sources:
  in: {type: syslog, listen: "tcp://127.0.0.1:${LISTEN_PORT}"}
sinks:
  out: {type: kafka, inputs: [in], brokers: ["${KAFKA_BROKERS}"], topic: "${OUTPUT_TOPIC}", compression: none}

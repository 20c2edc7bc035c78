sources:
  in:
    type: kafka
    brokers: ["${KAFKA_BROKERS}"]
    topics: ["${TOPIC}"]
    group: ${GROUP}
    format: ${FORMAT}
    schemas: ${SCHEMA}
    framing: none
sinks:
  out:
    type: splunk_hec
    inputs: [in]
    urls: ["${URL}"]
    token: bench-token
    compression: none

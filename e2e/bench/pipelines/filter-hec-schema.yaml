sources:
  in:
    type: kafka
    brokers: ["${KAFKA_BROKERS}"]
    topics: ["${TOPIC}"]
    group: ${GROUP}
    schema:
      level: string
      service: string
      duration_ms: float
      http: {status: int, path: string}
transforms:
  wanted: {type: filter, inputs: [in], when: level != "DEBUG"}
sinks:
  out:
    type: splunk_hec
    inputs: [wanted]
    urls: ["${URL}"]
    token: bench-token
    index: main
    compression: none

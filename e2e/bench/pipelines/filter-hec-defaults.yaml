sources:
  in:
    type: kafka
    brokers: ["${KAFKA_BROKERS}"]
    topics: ["${TOPIC}"]
    group: ${GROUP}
transforms:
  wanted: {type: filter, inputs: [in], when: level != "DEBUG"}
sinks:
  out:
    type: splunk_hec
    inputs: [wanted]
    urls: ["${URL}"]
    token: bench-token

sources:
  in:
    type: kafka
    brokers: ["${KAFKA_BROKERS}"]
    topics: ["${TOPIC}"]
    group: ${GROUP}
transforms:
  wanted: {type: filter, inputs: [in], when: level != "DEBUG"}
sinks:
  out: {type: kafka, inputs: [wanted], brokers: ["${KAFKA_BROKERS}"], topic: "${OUTPUT_TOPIC}", compression: none}

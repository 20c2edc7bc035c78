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
    index: main
    endpoint: ${ENDPOINT:-event}
    compression: ${COMPRESSION:-none}
    queue: {max_bytes: "${QUEUE:-16MiB}"}
    tls: {enabled: "${TLS:-false}", insecure_skip_verify: true}

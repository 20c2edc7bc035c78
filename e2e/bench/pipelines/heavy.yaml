sources:
  in:
    type: kafka
    brokers: ["${KAFKA_BROKERS}"]
    topics: ["${TOPIC}"]
    group: ${GROUP}
transforms:
  heavy:
    type: map
    inputs: [in]
    steps:
      - set:
          digest: "{{ sha256($event) }}"
          words: "{{ len(filter(split(message, ' '), len(#) > 3)) }}"
          shape: "{{ regex_replace(http.path, '[0-9]+', ':id') }}"
          agent: "{{ regex_replace(http.user_agent, '[0-9.]+', '') }}"
      - keep: [trace_id, digest, words, shape, agent]
sinks:
  out:
    type: splunk_hec
    inputs: [heavy]
    urls: ["${URL}"]
    token: bench-token
    compression: none
    concurrency: 1

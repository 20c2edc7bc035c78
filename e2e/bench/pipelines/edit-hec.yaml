sources:
  in:
    type: kafka
    brokers: ["${KAFKA_BROKERS}"]
    topics: ["${TOPIC}"]
    group: ${GROUP}
transforms:
  wanted:
    type: filter
    inputs: [in]
    when: lower(level) not in ["debug", "trace"] and (hasPrefix(http.path, "/api") or duration_ms > 1000000)
  edited:
    type: map
    inputs: [wanted]
    steps:
      - set: {route: "{{ http.method }} {{ service }}", slow: "{{ duration_ms / 1000 > 0.1 }}"}
      - remove: [user.id, http.user_agent]
sinks:
  out:
    type: splunk_hec
    inputs: [edited]
    urls: ["${URL}"]
    token: bench-token
    sourcetype: "{{ service }}"
    compression: none

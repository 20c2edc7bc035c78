# Makes up a few request logs, drops the noise, tidies the rest and prints it.
sources:
  logs:
    type: generate
    count: 20

transforms:
  wanted:
    type: filter
    inputs: [logs]
    when: level != "DEBUG"
  tidy:
    type: map
    inputs: [wanted]
    steps:
      - set: {slow: "{{ duration_ms > 300 }}"}
      - keep: [ts, level, service, http.path, http.status, slow]

sinks:
  screen:
    type: stdout
    inputs: [tidy]

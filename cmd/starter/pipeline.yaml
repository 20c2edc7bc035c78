# Events flow from sources, through transforms, to sinks. `inputs` draws the graph.
sources:
  logs:
    type: generate # made-up request logs; try stdin, file or kafka next
    count: 10

transforms:
  wanted:
    type: filter
    inputs: [logs]
    when: level != "DEBUG" # misspell `level`, and run `dataflow validate`
  tidy:
    type: map
    inputs: [wanted]
    steps:
      - set: {slow: "{{ duration_ms > 300 }}"}
      - keep: [level, service, http.status, slow]

sinks:
  screen:
    type: stdout
    inputs: [tidy]

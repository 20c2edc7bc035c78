sources:
  in: {type: file, paths: ["${INPUT}"], format: text, follow: true}
transforms:
  parsed:
    type: map
    inputs: [in]
    steps:
      - parse:
          field: $event
          regex: '^(?P<client>[^ ]+) [^ ]+ (?P<user>[^ ]+) \[(?P<time>[^\]]+)\] "(?P<method>[A-Z]+) (?P<path>[^ ]+) [^"]*" (?P<status>\d+) (?P<bytes>\d+) "(?P<agent>[^"]*)"$'
          schema: {status: int, bytes: int}
sinks:
  out: {type: file, inputs: [parsed], path: "${OUTPUT}"}

http: {enabled: false}
metrics: {none: {}}
logger: {level: WARN}
input:
  batched:
    child:
      file: {paths: ["${INPUT}"]}
    policy: {count: 1000, period: 100ms}
pipeline:
  processors:
    - mapping: |
        root = content().string().re_find_object("""^(?P<client>[^ ]+) [^ ]+ (?P<user>[^ ]+) \[(?P<time>[^\]]+)\] "(?P<method>[A-Z]+) (?P<path>[^ ]+) [^"]*" (?P<status>\d+) (?P<bytes>\d+) "(?P<agent>[^"]*)"$""").without("0")
        root.status = root.status.number()
        root.bytes = root.bytes.number()
    - archive: {format: lines}
output:
  file: {path: "${OUTPUT}"}

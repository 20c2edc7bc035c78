data_dir: ${OUTPUT_DIR}
# Keeps what the source knows, such as the offset, out of the event.
schema: {log_namespace: true}
sources:
  in: {type: file, include: ["${INPUT}"], max_read_bytes: 1048576}
transforms:
  parsed:
    type: remap
    inputs: [in]
    # Spares a copy of each event, which is otherwise kept in case of an error.
    drop_on_error: true
    source: |
      . = parse_regex!(., r'^(?P<client>[^ ]+) [^ ]+ (?P<user>[^ ]+) \[(?P<time>[^\]]+)\] "(?P<method>[A-Z]+) (?P<path>[^ ]+) [^"]*" (?P<status>\d+) (?P<bytes>\d+) "(?P<agent>[^"]*)"$')
      .status = to_int!(.status)
      .bytes = to_int!(.bytes)
sinks:
  out:
    type: file
    inputs: [parsed]
    path: ${OUTPUT}
    encoding: {codec: json}
    buffer: {max_events: 10000}

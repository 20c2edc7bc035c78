# Relays a machine's container logs, sent as GELF or syslog, to Kafka. It keeps a
# local copy for `dataflow tail` and counts messages in statsd.
# docs/migrate/logs2kafka.md compares it with logs2kafka.

# Messages with no service must not stop the rest once they have filled their file.
rejected: {when_full: drop}

sources:
  gelf:
    type: gelf
    listen: udp://${LISTEN_HOST:-0.0.0.0}:${GRAYLOG_LISTEN_PORT:-5044}
  syslog:
    type: syslog
    listen: udp://${LISTEN_HOST:-0.0.0.0}:${SYSLOG_LISTEN_PORT:-8601}
  own_metrics:
    type: metrics

transforms:
  from_gelf:
    type: map
    inputs: [gelf]
    steps:
      - remove: [timestamp]
      - rename: {_container_name: container_name}
      # A line of JSON gives the message its fields.
      - parse: {field: short_message, into: $meta.payload, on_error: keep}
        when: type(short_message) == "string" and short_message startsWith "{"
      - rename: {short_message: msg}
        when: $meta.payload == nil
      - remove: [short_message]
      - merge: "{{ $meta.payload }}"
      # --log-opt tag=service=api,env=prod
      - set:
          $meta.pairs: '{{ split(_tag, ",") | map(split(#, "=")) | filter(len(#) == 2) | fromPairs() }}'
        when: type(_tag) == "string" and _tag contains "="
      - remove: [_tag]
        when: len($meta.pairs) > 0
      - merge: "{{ $meta.pairs }}"
      - rename: {_image_name: docker_image}
        when: docker_image == nil

  from_syslog:
    type: map
    inputs: [syslog]
    steps:
      # --log-opt tag=docker/{{.Name}}/{{.ID}}/{{.ImageName}}
      - set: {$meta.tag: '{{ msgid != nil and msgid contains "/" ? msgid : app }}'}
      - parse:
          field: $meta.tag
          regex: '^(?:docker[^/]*/)?(?P<name>(?P<container>[^/.]+)[^/]*)/(?P<id>[^/]+)/(?P<image>.+)$'
          into: $meta.docker
          on_error: keep
      # A line of JSON, after a timestamp or not, gives the message its fields.
      - parse: {field: message, regex: '(?s)^\s*(?:\d{4}-\d\d-\d\dT\S+ )?(?P<json>\{.*)$', into: $meta.line, on_error: keep}
      - parse: {field: $meta.line.json, into: $meta.payload, on_error: keep}
      - set:
          $event: {host: "{{ host }}", level: "{{ severity }}", msg: "{{ $meta.payload == nil ? trim(message) : nil }}"}
      - merge: "{{ $meta.payload }}"
      - set:
          container_name: "{{ $meta.docker.container }}"
          container_id: "{{ $meta.docker.id }}"
          docker_image: "{{ $meta.docker.image }}"
          pod_name: "{{ $meta.docker.name != $meta.docker.container ? $meta.docker.name : nil }}"

  messages:
    type: map
    inputs: [from_gelf, from_syslog]
    steps:
      - set: {service: '{{ _service ?? $event["_io.kubernetes.container.name"] }}'}
        when: type(service) != "string"
      # A name that Docker made up, such as happy_turing, is no service.
      - set: {service: "{{ container_name }}"}
        when: >-
          type(service) != "string" and type(container_name) == "string" and
          not (container_name contains "_" and split(container_name, "_")[0] in [
          "admiring", "adoring", "agitated", "amazing", "angry", "awesome", "backstabbing", "berserk", "big",
          "boring", "clever", "cocky", "compassionate", "condescending", "cranky", "desperate", "determined",
          "distracted", "dreamy", "drunk", "ecstatic", "elated", "elegant", "evil", "fervent", "focused",
          "furious", "gigantic", "gloomy", "goofy", "grave", "happy", "high", "hopeful", "hungry", "infallible",
          "jolly", "jovial", "kickass", "lonely", "loving", "mad", "modest", "naughty", "nauseous", "nostalgic",
          "pedantic", "pensive", "prickly", "reverent", "romantic", "sad", "serene", "sharp", "sick", "silly",
          "sleepy", "small", "stoic", "stupefied", "suspicious", "tender", "thirsty", "tiny", "trusting"])
      - reject: the message has no service
        when: type(service) != "string" or service == ""
      - set:
          level: '{{ level == 3 ? "ERROR" : level == 4 ? "WARN" : level == 6 ? "INFO" : level == 7 ? "DEBUG" : "UNKNOWN" }}'
        when: type(level) in ["int", "float"]
      - set:
          level: '{{ let name = upper(level); name == "WARNING" ? "WARN" : name in ["DEBUG", "INFO", "WARN", "ERROR"] ? name : "UNKNOWN" }}'
        when: type(level) == "string" and level not in ["DEBUG", "INFO", "WARN", "ERROR", "UNKNOWN"]
      - set: {ts: '{{ format_time(now(), "2006-01-02T15:04:05.000Z07:00") }}'}
        when: type(ts) != "string"
      - set: {host: "{{ hostname() }}"}
        when: type(host) != "string"
      - set: {server_ip: '{{ env("SERVER_IP", "") }}'}
        when: env("SERVER_IP", "") != ""
      # Kafka keeps a record for a time after its timestamp, which is no job for a sender's clock.
      - set: {$meta.time: "{{ now() }}"}

  with_level:
    type: filter
    inputs: [messages]
    when: type(level) == "string"

  kafka_trouble:
    type: route
    inputs: [own_metrics]
    routes:
      retried: labels.node == "kafka" and name == "dataflow_retries_total" and delta > 0
      refused: labels.node == "kafka" and name == "dataflow_events_rejected_total" and delta > 0

x-statsd: &statsd
  type: statsd
  address: ${STATSD_HOST:-localhost}:${STATSD_PORT:-8125}
  queue: {when_full: drop}

sinks:
  kafka:
    type: kafka
    inputs: [messages]
    brokers: ${KAFKA_CONNECTION_STRING:-localhost:9092}
    topic: ${TOPIC:-logs}
    # A UDP sender cannot wait.
    queue: {when_full: spill}
  local_copy:
    type: file
    inputs: [messages]
    path: ${LOGS2KAFKA_FILE_LOGS_PATH:-/tmp}/${TOPIC_PREFIX:-service}.{{ service }}.log
    rotate: {max_bytes: 100MiB, keep: 3}
    # A full disk here must not keep messages from Kafka.
    queue: {when_full: drop}
  level_counts:
    <<: *statsd
    inputs: [with_level]
    name: "{{ service }}.app.log.{{ level }}"
  send_failed:
    <<: *statsd
    inputs: [kafka_trouble.retried, kafka_trouble.refused]
    name: logs2kafka.sendFailed
    value: "{{ delta }}"
  retrying:
    <<: *statsd
    inputs: [kafka_trouble.retried]
    name: logs2kafka.retrying
    value: "{{ delta }}"
  could_not_send:
    <<: *statsd
    inputs: [kafka_trouble.refused]
    name: logs2kafka.couldNotSend
    value: "{{ delta }}"

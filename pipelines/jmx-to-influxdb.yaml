# Writes the numbers of each bean of a JVM as one point. The measurement is the
# bean's domain, and the tags are the rest of its name.
sources:
  jvm:
    type: jmx
    url: ${JMX_URL:-localhost:9999}
    username: ${JMX_USERNAME:-}
    password: ${JMX_PASSWORD:-}
    beans: ${JMX_BEANS:-*:*}
    interval: ${JMX_INTERVAL:-10s}

transforms:
  numbers:
    type: map
    inputs: [jvm]
    steps:
      # {HeapMemoryUsage: {used: 5}} becomes {HeapMemoryUsage.used: 5}. Only numbers
      # stay, since a field has one type in all the beans of a measurement.
      - set:
          $event: >-
            {{ toPairs($event)
            | map(let name = #[0]; type(#[1]) == "map" ? map(toPairs(#[1]), [name + "." + #[0], #[1]]) : [#])
            | reduce(concat(#acc, #), [])
            | filter(type(#[1]) in ["int", "float"])
            | fromPairs() }}
          $meta.properties.jmx_url: "{{ $meta.url }}"
  measured:
    type: filter
    inputs: [numbers]
    when: len($event) > 0

sinks:
  influxdb:
    type: influxdb
    inputs: [measured]
    url: ${INFLUXDB_URL:-http://localhost:8086}
    database: ${INFLUXDB_DATABASE:-jmx}
    create: true
    measurement: "{{ $meta.domain }}"
    tags: "{{ $meta.properties }}"
    fields: "{{ $event }}"

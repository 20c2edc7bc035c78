x-now: &now "2025-01-01T00:00:00.000Z"

tests:
  - name: a line from Docker's gelf driver
    env: {SERVER_IP: 192.0.2.7, TOPIC: all-logs, LOGS2KAFKA_FILE_LOGS_PATH: /var/log/services}
    input:
      gelf:
        - {version: "1.1", host: node1, short_message: "started ", timestamp: 1.495174443806e+09, level: 6,
           _container_id: 0123abcd, _container_name: api, _image_name: "acme/api:2", _tag: 0123abcd, _io.kubernetes.pod.name: api-1}
    expect:
      kafka:
        - $event: &line
            {version: "1.1", host: node1, msg: "started ", ts: *now, level: INFO, service: api, server_ip: 192.0.2.7,
             _container_id: 0123abcd, container_name: api, docker_image: "acme/api:2", _tag: 0123abcd, _io.kubernetes.pod.name: api-1}
          $settings: {topic: all-logs}
          $meta: {time: 2025-01-01T00:00:00Z}
      local_copy:
        - $event: *line
          $settings: {path: /var/log/services/service.api.log}
      level_counts:
        - $encoded: api.app.log.INFO:1|c

  - name: a line of JSON gives the message its fields
    input:
      gelf:
        - {host: h, level: 6, short_message: '{"service":"pay","level":4,"ts":"then","id":9007199254740993} '}
        - {host: h, service: pay, short_message: '{"broken":'}
    expect:
      kafka:
        - {host: h, service: pay, level: WARN, ts: then, id: 9007199254740993}
        - {host: h, service: pay, msg: '{"broken":', ts: *now}
      level_counts: {count: 1}

  - name: levels
    input:
      gelf:
        - {service: s, level: 3}
        - {service: s, level: 7.0}
        - {service: s, level: 5}
        - {service: s, level: warning}
        - {service: s, level: info}
        - {service: s, level: FATAL}
    expect:
      level_counts:
        - $encoded: s.app.log.ERROR:1|c
        - $encoded: s.app.log.DEBUG:1|c
        - $encoded: s.app.log.UNKNOWN:1|c
        - $encoded: s.app.log.WARN:1|c
        - $encoded: s.app.log.INFO:1|c
        - $encoded: s.app.log.UNKNOWN:1|c

  - name: where the service comes from
    input:
      gelf:
        - {host: h, _tag: "service=api,env=prod,junk", _container_name: c}
        - {host: h, _service: label}
        - {host: h, _io.kubernetes.container.name: web, _container_name: k8s_web_1}
        - {host: h, _container_name: happy_turing}
        - {host: h, short_message: whose}
    expect:
      kafka:
        - {host: h, ts: *now, service: api, env: prod, container_name: c}
        - {host: h, ts: *now, service: label, _service: label}
        - {host: h, ts: *now, service: web, _io.kubernetes.container.name: web, container_name: k8s_web_1}
      messages.rejected: [no service, no service]

  - name: a service's name stays a name
    input:
      gelf:
        - {service: "../x:1|c", level: 6}
    expect:
      local_copy:
        - $settings: {path: /tmp/service...%2Fx%3A1%7Cc.log}
      level_counts:
        - $encoded: ../x_1_c.app.log.INFO:1|c

  - name: lines from Docker's syslog driver
    input:
      syslog:
        - "<27>2016-06-06T13:24:36Z h docker/api/0123/acme/api:2[1]: it failed "
        - '<30>Aug 17 18:33:19 h api.pod-1/0123/api[1]: 2016-06-08T12:13:14.123 {"msg":"hello","level":"debug"}'
        - '<30>1 2017-03-28T10:04:48Z h dockerd 1 api/0123/api - {"service":"pay"}'
        - "<13>Aug 17 18:33:19 h cron[1]: not from a container"
    expect:
      kafka:
        - {host: h, ts: *now, service: api, level: ERROR, msg: it failed, container_name: api, container_id: "0123", docker_image: "acme/api:2"}
        - {host: h, ts: *now, service: api, level: DEBUG, msg: hello, container_name: api, pod_name: api.pod-1, container_id: "0123", docker_image: api}
        - {host: h, ts: *now, service: pay, level: INFO, container_name: api, container_id: "0123", docker_image: api}
      messages.rejected: [no service]

  - name: trouble with Kafka is counted
    input:
      own_metrics:
        - {name: dataflow_retries_total, labels: {node: kafka}, value: 9, delta: 2}
        - {name: dataflow_events_rejected_total, labels: {node: kafka}, value: 1, delta: 1}
        - {name: dataflow_events_rejected_total, labels: {node: messages}, value: 5, delta: 5}
    expect:
      send_failed: [{$encoded: "logs2kafka.sendFailed:2|c"}, {$encoded: "logs2kafka.sendFailed:1|c"}]
      retrying: [{$encoded: "logs2kafka.retrying:2|c"}]
      could_not_send: [{$encoded: "logs2kafka.couldNotSend:1|c"}]

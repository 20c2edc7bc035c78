pipeline: jmx-to-kafka.yaml
tests:
  - name: writes the connector's key and value
    input:
      jvm:
        - $event: {record-send-total: "300.0", version: null}
          $meta:
            bean: kafka.producer:client-id=shop,type=producer-metrics
            url: service:jmx:rmi:///jndi/rmi://localhost:9999/jmxrmi
            time: 2018-01-23T13:19:00.685Z
    expect:
      kafka:
        - $event: {record-send-total: "300.0", version: null}
          $settings:
            topic: connect-jmx
            key:
              jmx.url: /jndi/rmi://localhost:9999/jmxrmi
              bean: kafka.producer:client-id=shop,type=producer-metrics
              timestamp: 1516713540685

  - name: keeps a bean with no attributes, and drops a host before the URL's path
    env: {KAFKA_TOPIC: beans}
    input:
      jvm:
        - $event: {}
          $meta: {bean: "d:type=Empty", url: "service:jmx:rmi://app:9998/jndi/rmi://app:9999/jmxrmi", time: 2018-01-23T13:19:00Z}
    expect:
      kafka:
        - $event: {}
          $settings:
            topic: beans
            key: {jmx.url: "/jndi/rmi://app:9999/jmxrmi", bean: "d:type=Empty", timestamp: 1516713540000}

pipeline: jmx-to-influxdb.yaml
tests:
  - name: writes a bean's numbers, nested ones too
    input:
      jvm:
        - $event: {HeapMemoryUsage: {max: -1, used: 5}, Load: 0.25, Rate: null, ObjectName: "java.lang:type=Memory", Verbose: false, Ids: [1]}
          $meta: &memory
            domain: java.lang
            properties: {type: Memory, name: G1 Eden}
            url: service:jmx:rmi:///jndi/rmi://app:9999/jmxrmi
            time: 2018-01-23T13:19:00.685Z
    expect:
      influxdb:
        - $encoded: java.lang,jmx_url=service:jmx:rmi:///jndi/rmi://app:9999/jmxrmi,name=G1\ Eden,type=Memory HeapMemoryUsage.max=-1,HeapMemoryUsage.used=5,Load=0.25 1516713540685000000

  - name: leaves out a bean with no numbers
    input:
      jvm:
        - {$event: {Version: 4.3.1}, $meta: *memory}
        - {$event: {}, $meta: *memory}
    expect:
      influxdb: []
      numbers.rejected: []
      influxdb.rejected: []

pipeline: telegraf-to-influxdb.yaml
tests:
  - name: points leave as they came
    input:
      metrics:
        - "cpu,host=a\\ b idle=99,cores=8i 1700000000000000000\nmem,host=a note=\"ok\",up=T 1700000000000000001\n"
    expect:
      influxdb:
        - $encoded: cpu,host=a\ b idle=99,cores=8i 1700000000000000000
          $settings: {database: telegraf}
        - $encoded: mem,host=a note="ok",up=T 1700000000000000001

  - name: a bad line costs only itself
    input:
      metrics: ["cpu idle=1 1\ncpu idle=NaN 2\ncpu idle=3 3"]
    expect:
      influxdb: [{$encoded: cpu idle=1 1}, {$encoded: cpu idle=3 3}]
      metrics.rejected: [{error: invalid line protocol at byte 10, payload: cpu idle=NaN 2}]

  - name: points with no timestamp get distinct ones, in their record's millisecond
    input:
      metrics:
        - {$event: "cpu idle=1\ncpu idle=2", $meta: {topic: telegraf, partition: 0, offset: 7, timestamp: 2023-11-14T22:13:20Z}}
    expect:
      influxdb: [{$encoded: cpu idle=1 1700000000000000007}, {$encoded: cpu idle=2 1700000000000618041}]

  - name: integers can be written as floats
    env: {INFLUXDB_INTEGERS: float}
    input:
      metrics: ['cpu,id=5i cores=8i,note="8i" 1']
    expect:
      influxdb: [{$encoded: 'cpu,id=5i cores=8,note="8i" 1'}]

tests:
  - name: the header gives the tags, and the body the fields
    input:
      avro:
        - $hex: 01 10637075206c6f6164 0261 0262 0263 d00f 000000000000f83f
        - $hex: 02 047570 0261 0262 0263 d00f 0a
        - $hex: 03 046f73 06612062 0262 00 d00f 0278
    expect:
      influxdb:
        - $encoded: cpu_load,address=b,oid=c,tom=a value=1.5 1000000000
        - $encoded: up,address=b,oid=c,tom=a value=5 1000000000
        - $encoded: os,address=b,tom=a\ b value="x" 1000000000

  - name: JSON is read the same way, and a null is left out
    input:
      json:
        - {header: {type: cpu load, time: 1000, tom: a, rack: null}, body: {user: 5, busy: true}}
    expect:
      influxdb:
        - $encoded: cpu_load,tom=a user=5,busy=true 1000000000

  - name: a bad record costs only itself
    input:
      avro:
        - $hex: 09 00
        - $hex: 02 047570 0261 0262 0263 d00f 0a
      json:
        - {header: {type: up}, body: {value: 1}}
    expect:
      avro.rejected: [schema id 9]
      points.rejected: [header.time]
      influxdb: {count: 1}

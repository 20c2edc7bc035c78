tests:
  - name: each schema has its table, and header and body make one row
    input:
      avro:
        - $hex: 01 10637075206c6f6164 0261 0262 0263 d00f 000000000000f83f
        - $hex: 02 065f7570 0261 0262 0263 d00f 0a
    expect:
      snmpfloat:
        - $event: {time: "1970-01-01T00:00:01Z", type: cpu_load, tom: a, address: b, oid: c, value: 1.5}
          $settings: {table: snmpfloat}
      snmpint:
        - {time: "1970-01-01T00:00:01Z", type: up, tom: a, address: b, oid: c, value: 5}
      snmpstring: []

  - name: an unknown schema costs only its record
    input:
      avro:
        - $hex: 09 00
        - $hex: 03 046f73 0261 0262 0263 d00f 0278
    expect:
      avro.rejected: [schema id 9]
      snmpstring: {count: 1}

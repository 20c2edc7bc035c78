tests:
  - name: an event leaves as it came, with its record's time
    env: {HEC_TOKEN: test-token}
    input:
      logs:
        - $event: '{"level":"INFO","id":9007199254740993,"v":1.0}'
          $meta: {topic: logs, timestamp: 2025-06-01T12:00:00.25Z}
    expect:
      splunk:
        - $encoded: '{"index":"main","sourcetype":"_json","source":"logs","time":1748779200.25,"event":{"level":"INFO","id":9007199254740993,"v":1.0}}'

  - name: debug logs, blank records and tombstones are not sent
    env: {HEC_TOKEN: test-token}
    input:
      logs: [{level: DEBUG}, "  ", null, {message: no level}]
    expect:
      splunk: [{message: no level}]
      logs.rejected: []

  - name: a record that is not JSON is rejected alone
    env: {HEC_TOKEN: test-token}
    input:
      logs: ['{"level": ', {level: WARN}]
    expect:
      splunk: [{level: WARN}]
      logs.rejected: [invalid JSON]

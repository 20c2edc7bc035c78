x-env: &env {HEC_TOKEN: test-token}

tests:
  - name: without headers the topic decides
    env: *env
    input:
      records:
        - {$event: a, $meta: {topic: web}}
        - {$event: b, $meta: {topic: payments}}
    expect:
      splunk:
        - $settings: {index: frontend, source: web, sourcetype: null, host: null}
        - $settings: {index: finance, source: payments}

  - name: headers override the topic
    env: *env
    input:
      records:
        - $event: a
          $meta:
            topic: web
            headers: {splunk.header.index: audit, splunk.header.source: gate, splunk.header.sourcetype: access, splunk.header.host: "007"}
    expect:
      splunk:
        - $settings: {index: audit, source: gate, sourcetype: access, host: "007"}

  - name: enrichment, custom headers and tracking data are fields
    env: *env
    input:
      records:
        - $event: '{"stays": "text"}'
          $meta: {topic: web, partition: 2, offset: 41, key: k1, timestamp: 2025-06-01T12:00:00Z, headers: {trace_id: abc, other: x}}
    expect:
      splunk:
        - $encoded:
            index: frontend
            source: web
            time: 1748779200
            event: '{"stays": "text"}'
            fields: {org: fin, trace_id: abc, kafka_topic: web, kafka_partition: 2, kafka_offset: 41, kafka_timestamp: 1748779200000, kafka_record_key: k1}

  - name: the time comes from a header, or else from the text
    env: *env
    input:
      records:
        - {$event: '"time": "Jun 13 2010 23:11:52.454 UTC"', $meta: {topic: web, headers: {time: "1555209605000"}}}
        - {$event: '"time": "Jun 13 2010 23:11:52.454 UTC"', $meta: {topic: web}}
        - {$event: '"time": "soon"', $meta: {topic: web}}
    expect:
      splunk:
        - $settings: {time: 2019-04-14T02:40:05Z}
        - $settings: {time: 2010-06-13T23:11:52.454Z}
        - $settings: {time: null}

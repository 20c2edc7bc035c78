# Sends text records to Splunk, and lets each record's headers say where. Without
# a header, the topic decides. If Splunk refuses an index that a header named, only
# those records are rejected.
sources:
  records:
    type: kafka
    brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
    topics: [web, payments]
    group: ${KAFKA_GROUP:-header-routing}
    format: text

sinks:
  splunk:
    type: splunk_hec
    inputs: [records]
    urls: ["${HEC_URLS:-https://localhost:8088}"]
    token: ${HEC_TOKEN}
    index: "{{ $meta.headers['splunk.header.index'] ?? {web: 'frontend', payments: 'finance'}[$meta.topic] }}"
    source: "{{ $meta.headers['splunk.header.source'] ?? $meta.topic }}"
    sourcetype: "{{ $meta.headers['splunk.header.sourcetype'] }}"
    host: "{{ $meta.headers['splunk.header.host'] }}"
    # A header's time comes first, then one in the text, then the record's own.
    time: >-
      {{ parse_time($meta.headers.time, 'epoch')
      ?? parse_time(regex_extract($event, '"time":\\s*"(?<time>.*?)"', 'time'), 'MMM dd yyyy HH:mm:ss.SSS zzz') }}
    fields:
      org: fin
      trace_id: "{{ $meta.headers.trace_id }}"
      # With these, a search can find gaps, repeats and delay.
      kafka_topic: "{{ $meta.topic }}"
      kafka_partition: "{{ $meta.partition }}"
      kafka_offset: "{{ $meta.offset }}"
      kafka_timestamp: "{{ format_time($meta.timestamp, 'unix_ms') }}"
      kafka_record_key: "{{ $meta.key }}"

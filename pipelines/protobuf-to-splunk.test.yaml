tests:
  - name: a record becomes a JSON event, with its own time and host
    input:
      requests:
        - $hex: 0a06 0880e2cfaa06  1002  1a05 7765622d31  2201 2f  28f703  3207 0a0161 12026575
    expect:
      splunk:
        - $event: {time: "2023-11-14T22:13:20Z", level: ERROR, host: web-1, path: /, status: 503, labels: {a: eu}}
          $settings: {sourcetype: "protobuf:Request", host: web-1, time: "2023-11-14T22:13:20Z"}

  - name: fields that are left out have their zero values
    input:
      requests:
        - {$hex: 1a05 7765622d31, $meta: {timestamp: 2025-06-01T11:59:58Z}}
    expect:
      splunk:
        - $event: {time: null, level: INFO, host: web-1, path: "", status: 0, labels: {}}
          $settings: {time: "2025-06-01T11:59:58Z"}

  - name: debug records and tombstones are dropped, and a broken record is rejected
    input:
      requests: [{$hex: "1001"}, null, {$hex: 1a05 77}]
    expect:
      splunk: []
      requests.rejected: ["field host: the record ends in the middle of a value"]

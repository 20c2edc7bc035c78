sources:
  logs:
    type: kafka
    brokers: [kafka:9092]
    topics: [logs]
    group: logs-to-splunk

sinks:
  splunk:
    type: splunk_hec
    inputs: [logs]
    urls: [https://splunk:8088]
    # As a file, so that a new token is picked up with no restart.
    token: ${file:/etc/dataflow-secrets/hec-token}

pipeline: pipeline.yaml
tests:
  - name: drops debug logs and marks slow requests
    input:
      logs:
        - {level: DEBUG, service: search, duration_ms: 3}
        - {level: ERROR, service: billing, duration_ms: 900, http: {method: GET, status: 503}}
    expect:
      screen:
        - {level: ERROR, service: billing, http: {status: 503}, slow: true}

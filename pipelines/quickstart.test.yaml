pipeline: quickstart.yaml
tests:
  - name: drops debug logs
    input:
      logs:
        - {level: DEBUG, service: search}
    expect:
      screen: []

  - name: marks slow requests, and keeps only what matters
    input:
      logs:
        - {level: INFO, service: billing, duration_ms: 301, http: {method: GET, status: 200}, user: {email: a@example.com}}
        - {level: WARN, service: search, duration_ms: 12.5}
    expect:
      screen:
        - {level: INFO, service: billing, http: {status: 200}, slow: true}
        - {level: WARN, service: search, slow: false}

  - name: rejects what is not JSON
    input:
      logs: ['{"level": ']
    expect:
      logs.rejected:
        - error: invalid JSON

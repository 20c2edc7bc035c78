pipeline: honeykaf.yaml
x-env: &env {HONEYCOMB_API_KEY: fallback-key}
tests:
  - name: every meta key is used
    env: *env
    input:
      messages:
        - meta: {writekey: team-key, dataset: web, presamplerate: 10, goal_samplerate: 1, dynsample_keys: [status], timestamp: "2017-12-04T01:02:03.456Z"}
          data: {status: 200, id: 9007199254740993, user: {name: a}, gone: null}
    expect:
      honeycomb:
        - $settings: {api_key: team-key, dataset: web}
          $encoded: '{"time":"2017-12-04T01:02:03.456Z","samplerate":10,"data":{"status":200,"id":9007199254740993,"user":{"name":"a"}}},'

  - name: a meta key that is absent, empty or of the wrong type falls back
    env: *env
    now: 2025-06-01T12:00:00Z
    input:
      messages:
        - {$event: {data: {n: 1}}, $meta: {timestamp: 2020-01-01T00:00:00Z}}
        - {meta: text, data: {n: 1}}
        - {meta: {writekey: "", dataset: "", presamplerate: 0, goal_samplerate: -5, dynsample_keys: [], timestamp: ""}, data: {n: 1}}
        - {meta: {writekey: 7, dataset: [a], presamplerate: "10", goal_samplerate: "1000", dynsample_keys: n, timestamp: 1512349323}, data: {n: 1}}
    expect:
      honeycomb:
        - &fallen-back
          $settings: {api_key: fallback-key, dataset: honeykaf}
          $encoded: '{"time":"2025-06-01T12:00:00Z","samplerate":1,"data":{"n":1}},'
        - *fallen-back
        - *fallen-back
        - *fallen-back

  - name: the environment sets the fallback dataset, and a fraction is cut off
    env: {<<: *env, HONEYCOMB_DATASET: shared}
    input:
      messages: [{meta: {presamplerate: 2.9}, data: {n: 1}}]
    expect:
      honeycomb: [{$settings: {dataset: shared}, $meta: {sample_rate: 2}}]

  - name: a message with no data or no key is rejected, and its key is masked
    input:
      messages:
        - {meta: {writekey: team-key}, data: [1]}
        - {meta: {writekey: team-key}, data: {}}
        - {data: {n: 1}}
    expect:
      checked.rejected: [{error: no `data` object, payload: {meta: {writekey: "***"}, data: [1]}}]
      honeycomb.rejected: [no fields, the API key is missing]
      honeycomb: []

  - name: the first window is sampled at the producer's goal
    env: *env
    input:
      messages: [{$event: {meta: {goal_samplerate: 20}, data: {n: 1}}, $repeat: 10000}]
    expect:
      honeycomb: {at_least: 420, at_most: 580}

  - name: rare keys are kept once a window has passed, on top of the producer's own sampling
    env: *env
    input:
      messages:
        - {$event: {meta: &own {goal_samplerate: 1000000000, dynsample_keys: [status, 5], presamplerate: 3}, data: {status: 200}}, $repeat: 1000}
        - {meta: *own, data: {status: 500}}
        - {$event: {meta: *own, data: {status: 500, n: 1}}, $advance: 30s}
    expect:
      honeycomb: [{$event: {meta: *own, data: {status: 500, n: 1}}, $meta: {sample_rate: 3}}]

  - name: the environment sets the fallback goal and keys
    env: {<<: *env, HONEYKAF_GOAL_SAMPLERATE: "20", HONEYKAF_DYNSAMPLING: "method,status"}
    input:
      messages:
        - {$event: {data: {method: GET, status: 200}}, $repeat: 2000}
        - {data: {method: GET, status: 500}}
        - {$event: {data: {method: GET, status: 500}}, $advance: 30s, $repeat: 1000}
    expect:
      honeycomb: {at_least: 1070, at_most: 1130}

  - name: a stream below one event a second is kept whole after its first window
    env: *env
    input:
      messages:
        - {$event: &quiet {meta: {goal_samplerate: 1000000000}, data: {n: 1}}, $repeat: 20}
        - {$event: *quiet, $advance: 30s, $repeat: 20}
    expect:
      honeycomb: {count: 20}

# Kafka messages of the form {"meta": {...}, "data": {...}} go to Honeycomb. Each
# producer picks its own key, dataset and sampling in `meta`, and what it leaves
# out, leaves empty or gives the wrong type comes from the environment.
# See docs/migrate/honeykaf.md.

sources:
  messages:
    type: kafka
    brokers: ["${KAFKA_BROKERS:-localhost:9092}"]
    topics: ["${KAFKA_TOPIC:-my_topic}"]
    group: ${KAFKA_GROUP:-honeykaf}
    secrets: [meta.writekey]

transforms:
  checked:
    type: map
    inputs: [messages]
    steps:
      - reject: the message has no `data` object
        when: type(data) != "map"
      - set:
          $meta.sample_rate: "{{ count_or_nil(meta.presamplerate) }}"
          $meta.time: "{{ parse_time(meta.timestamp, 'rfc3339') ?? now() }}"
      # Steps that drop, scrub, add and shape fields go here, so that the sampler sees their work:
      # - remove: [data.password]
      # - set: {data.email: "{{ sha256(data.email) }}"}
      # - set: {data.region: eu}
      # - set: {data: "{{ merge(data, url_shape(data.request, ['/users/:id']), 'request_') }}"}

  sampled:
    type: sample
    inputs: [checked]
    strategy: dynamic
    rate: "{{ count_or_nil(meta.goal_samplerate) ?? int(env('HONEYKAF_GOAL_SAMPLERATE', '1')) }}"
    # HONEYKAF_DYNSAMPLING names the fallback fields, with commas between them.
    key: values_at(data, list_or_nil(meta.dynsample_keys) ?? split(env("HONEYKAF_DYNSAMPLING", ""), ","))
    group_by: [meta.writekey, meta.dataset, meta.dynsample_keys]
    window: 30s
    min_per_second: 1

sinks:
  honeycomb:
    type: honeycomb
    inputs: [sampled]
    url: ${HONEYCOMB_URL:-https://api.honeycomb.io}
    api_key: "{{ text_or_nil(meta.writekey) ?? env('HONEYCOMB_API_KEY') }}"
    dataset: "{{ text_or_nil(meta.dataset) ?? env('HONEYCOMB_DATASET', 'honeykaf') }}"
    data: "{{ data }}"
    omit_nulls: true

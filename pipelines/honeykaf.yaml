# Kafka messages of the form {"meta": {...}, "data": {...}} go to Honeycomb. Each
# producer picks its own key, dataset and sampling in `meta`, and what it leaves
# out comes from the environment. See docs/migrate/honeykaf.md.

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
      # A `meta` key that is empty or of the wrong type counts as absent.
      - remove: [meta.writekey]
        when: type(meta.writekey) != "string" or meta.writekey == ""
      - remove: [meta.dataset]
        when: type(meta.dataset) != "string" or meta.dataset == ""
      - remove: [meta.goal_samplerate]
        when: not (type(meta.goal_samplerate) in ["int", "float"] and meta.goal_samplerate >= 1)
      - remove: [meta.dynsample_keys]
        when: type(meta.dynsample_keys) != "array" or len(meta.dynsample_keys) == 0
      - set: {$meta.sample_rate: "{{ int(meta.presamplerate) }}"}
        when: type(meta.presamplerate) in ["int", "float"] and meta.presamplerate >= 1
      - set: {$meta.time: "{{ parse_time(meta.timestamp, 'rfc3339') ?? now() }}"}
      # Steps that drop, scrub, add and shape fields go here, so that the sampler sees their work:
      # - remove: [data.password]
      # - set: {data.email: "{{ sha256(data.email) }}"}
      # - set: {data.region: eu}
      # - set: {data: "{{ merge(data, url_shape(data.request, ['/users/:id']), 'request_') }}"}

  sampled:
    type: sample
    inputs: [checked]
    strategy: dynamic
    rate: "{{ int(meta.goal_samplerate ?? env('HONEYKAF_GOAL_SAMPLERATE', '1')) }}"
    # HONEYKAF_DYNSAMPLING names the fallback fields, with commas between them.
    key: values_at(data, meta.dynsample_keys ?? split(env("HONEYKAF_DYNSAMPLING", ""), ","))
    group_by: [meta.writekey, meta.dataset, meta.dynsample_keys]
    window: 30s
    min_per_second: 1

sinks:
  honeycomb:
    type: honeycomb
    inputs: [sampled]
    url: ${HONEYCOMB_URL:-https://api.honeycomb.io}
    api_key: "{{ meta.writekey ?? env('HONEYCOMB_API_KEY') }}"
    dataset: "{{ meta.dataset ?? env('HONEYCOMB_DATASET', 'honeykaf') }}"
    data: "{{ data }}"
    omit_nulls: true

# Alert rules for Prometheus. DataflowDown assumes that the scrape job is named dataflow.
groups:
  - name: dataflow
    rules:
      - alert: DataflowDown
        expr: up{job="dataflow"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: DataflowFlowHeld
        expr: dataflow_node_holding == 1 and dataflow_node_faulty == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.node }} is failing, and its pipeline has stopped reading"
          description: The status page and `dataflow top` show the error. The flow resumes once it is mended.

      - alert: DataflowEventsDropped
        expr: increase(dataflow_events_dropped_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.node }} has lost about {{ $value | humanize }} events in 5 minutes"

      - alert: DataflowEventsWaiting
        expr: dataflow_oldest_pending_seconds > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "An event has waited in {{ $labels.pipeline }}/{{ $labels.node }} for {{ $value | humanizeDuration }}"

      - alert: DataflowEventsRejected
        expr: rate(dataflow_events_rejected_total[5m]) / rate(dataflow_events_in_total[5m]) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.node }} rejects {{ $value | humanizePercentage }} of its events"
          description: "`dataflow rejected` lists the reasons."

      - alert: DataflowKafkaLagGrowing
        expr: |
          sum by (job, pipeline, node) (dataflow_kafka_lag) > 100000
          and
          sum by (job, pipeline, node) (deriv(dataflow_kafka_lag[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.node }} is {{ $value | humanize }} records behind, and falling further"

      - alert: DataflowReloadFailed
        expr: dataflow_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} still runs an earlier configuration"
          description: Its files do not load, so it may not start again after a restart. The log and the status page say why.

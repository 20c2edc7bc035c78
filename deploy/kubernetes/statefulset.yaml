# Not a Deployment: a rejected or spilled event is acknowledged once it is on disk,
# so each pod needs a disk that outlives it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: dataflow
spec:
  serviceName: dataflow
  # The consumer group shares the partitions among them.
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: dataflow}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dataflow}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      automountServiceAccountToken: false
      # Service links would set variables such as KAFKA_PORT, which a pipeline may read.
      enableServiceLinks: false
      # Longer than --drain-timeout, so that positions are saved.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dataflow
          image: dataflow
          # Other pods can reach only health and metrics. For the status page, use kubectl port-forward.
          args: [run, /etc/dataflow, --watch, --admin, "0.0.0.0:9090", --log-format, json]
          env:
            - {name: DATAFLOW_ADMIN, value: ":9090"} # for kubectl exec ... dataflow top
          ports:
            - {name: admin, containerPort: 9090}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: pipelines, mountPath: /etc/dataflow, readOnly: true}
            - {name: secrets, mountPath: /etc/dataflow-secrets, readOnly: true}
            - {name: data, mountPath: /var/lib/dataflow}
      volumes:
        - name: pipelines
          configMap: {name: dataflow}
        - name: secrets
          secret: {secretName: dataflow}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}

apiVersion: v1
kind: Service
metadata:
  name: dataflow
spec:
  clusterIP: None
  # Metrics matter most while a pod is not ready.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: dataflow}
  ports:
    - {name: admin, port: 9090}

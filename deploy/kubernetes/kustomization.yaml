# kubectl create secret generic dataflow --from-literal=hec-token=...
# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [statefulset.yaml, service.yaml]
configMapGenerator:
  - name: dataflow
    files: [pipelines/logs.yaml]
    # The name stays the same, so a change is reloaded by --watch and restarts no pod.
    options: {disableNameSuffixHash: true}
images:
  - {name: dataflow, newName: ghcr.io/dataflow/dataflow, newTag: latest} # pin a version

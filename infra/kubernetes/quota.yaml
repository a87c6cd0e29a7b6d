# Some clusters, GKE among them, admit a critical pod only in a namespace that has a quota for its class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: critical-pods
spec:
  hard: { pods: "5000" }
  scopeSelector:
    matchExpressions:
      - { scopeName: PriorityClass, operator: In, values: [system-node-critical] }

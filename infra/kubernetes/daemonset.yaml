apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: brood
spec:
  # One node at a time drains into the others. Two pods on a host would fight over its data directory.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 1, maxSurge: 0 }
  minReadySeconds: 10
  template:
    metadata:
      annotations:
        # Else Karpenter takes a host that has only DaemonSets' pods for empty, and removes it.
        karpenter.sh/do-not-disrupt: "true"
        # The Cluster Autoscaler can be kept off only by the host's own annotation. Failing that, it sends SIGTERM.
        cluster-autoscaler.kubernetes.io/enable-ds-eviction: "true"
    spec:
      # The kubelet evicts any lesser class under pressure, with no time to drain, and this pod looks the greediest.
      priorityClassName: system-node-critical
      nodeSelector:
        brood/kvm: "true"
        kubernetes.io/arch: amd64
      # Lets you keep other pods off these hosts, whose memory Brood counts as its own.
      tolerations:
        - { key: brood/dedicated, operator: Exists, effect: NoSchedule }
      automountServiceAccountToken: false
      # A Service named brood would otherwise set BROOD_PORT and its kin.
      enableServiceLinks: false
      # On SIGTERM the node pauses its sandboxes, uploads them and resumes them elsewhere.
      terminationGracePeriodSeconds: 1800
      containers:
        - name: brood
          image: brood
          args: [serve]
          securityContext: { privileged: true }
          ports:
            - { name: http, containerPort: 8080 }
          envFrom:
            - configMapRef: { name: brood-settings }
            - secretRef: { name: brood-secrets }
          env:
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - { name: BROOD_LISTEN, value: "0.0.0.0:8080" }
            - { name: BROOD_NODE_URL, value: "http://$(POD_IP):8080" }
          resources:
            requests: { cpu: "1", memory: 2Gi }
          # The first start on a host boots the built-in templates.
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 5
            failureThreshold: 240
          readinessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          # Not /health, which fails in a database outage: a restart would end the guests that are waiting it out.
          livenessProbe:
            tcpSocket: { port: http }
            periodSeconds: 10
            failureThreshold: 12
          volumeMounts:
            - { name: data, mountPath: /var/lib/brood }
            - { name: dev, mountPath: /dev }
      volumes:
        # Holds the node's identity and what it has not yet uploaded, so it must outlive the pod.
        - { name: data, hostPath: { path: /var/lib/brood, type: DirectoryOrCreate } }
        # The host's own, since ublk devices appear while the pod runs.
        - { name: dev, hostPath: { path: /dev, type: Directory } }

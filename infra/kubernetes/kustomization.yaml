# Copy secrets.env.example to secrets.env and fill it in, then see "Kubernetes" in docs/cluster.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: brood
labels:
  - pairs: { app.kubernetes.io/name: brood }
    includeSelectors: true
resources:
  - namespace.yaml
  - quota.yaml
  - daemonset.yaml
  - drain-policy.yaml
  - service.yaml
images:
  # Set newName to where you pushed the image. A tag that moves would change a node's release at any restart.
  - { name: brood, newName: brood, newTag: "0.1.0" }
configMapGenerator:
  - name: brood-settings
    literals:
      # A wildcard name that leads to the Service.
      - BROOD_DOMAIN=sandboxes.example
      - BROOD_S3_BUCKET=brood
      - BROOD_S3_REGION=us-east-1
      - BROOD_DRAIN_ON_STOP=true
      # Sandboxes learn neither the cluster's names nor, by reverse look-ups, what is at its addresses.
      - BROOD_HIDDEN_DOMAINS=cluster.local,in-addr.arpa,ip6.arpa
      # The ranges of the cluster's pods, Services and hosts, if they are not private ones.
      - BROOD_DENIED_RANGES=
secretGenerator:
  - name: brood-secrets
    envs: [secrets.env]

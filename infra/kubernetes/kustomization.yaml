# Copy secrets.env.example to secrets.env and fill it in, then see "Kubernetes" in docs/cluster.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: brood
labels:
  - pairs: { app.kubernetes.io/name: brood }
    includeSelectors: true
resources:
  - namespace.yaml
  - daemonset.yaml
  - service.yaml
images:
  # Set newName to where you pushed the image.
  - { name: brood, newName: brood, newTag: latest }
configMapGenerator:
  - name: brood-settings
    literals:
      # A wildcard name that leads to the Service.
      - BROOD_DOMAIN=sandboxes.example
      - BROOD_S3_BUCKET=brood
      - BROOD_S3_REGION=us-east-1
      - BROOD_DRAIN_ON_STOP=true
secretGenerator:
  - name: brood-secrets
    envs: [secrets.env]

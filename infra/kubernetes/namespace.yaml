apiVersion: v1
kind: Namespace
metadata:
  name: brood
  labels:
    # A node makes namespaces, cgroups, mounts and block devices for its VMs.
    pod-security.kubernetes.io/enforce: privileged

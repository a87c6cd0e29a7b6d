# `kubectl drain` passes a DaemonSet's pods by, and would report a host as empty with its sandboxes still on it.
# It starts with a cordon, which draws this warning. A refusal would be worse: kubectl then drains without a cordon.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: brood-leaves-first
spec:
  # A fault here must not keep a kubelet from updating its node.
  failurePolicy: Ignore
  matchConstraints:
    objectSelector: { matchLabels: { brood/kvm: "true" } }
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE] }
  validations:
    - expression: "!object.spec.?unschedulable.orValue(false) || oldObject.spec.?unschedulable.orValue(false)"
      message: >-
        A drain leaves Brood's sandboxes on this host. Move them with `kubectl label node HOST brood/kvm-`,
        and wait until Brood's pod has gone.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: brood-leaves-first
spec:
  policyName: brood-leaves-first
  validationActions: [Warn]

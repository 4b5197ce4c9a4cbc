# The one right that guard.mode: enforce needs beyond those of a base.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidyscale-guard
rules:
  - apiGroups: [""]
    resources: [services]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tidyscale-guard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tidyscale-guard
subjects:
  - kind: ServiceAccount
    name: tidyscale
    namespace: tidyscale

# What Spyhop needs in the namespace of its workloads. Apply it with `kubectl apply -n NAMESPACE`.
# For another kind than these two, add it and its scale. To name single workloads, give the rules
# for them `resourceNames`.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: spyhop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spyhop-watch
rules:
  - apiGroups: [apps]
    resources: [deployments, deployments/scale, statefulsets, statefulsets/scale]
    verbs: [get]
  - apiGroups: ["", metrics.k8s.io]
    resources: [pods]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list]
  - apiGroups: [flink.apache.org]
    resources: [flinkdeployments]
    verbs: [get]
  # Only for --query with these APIs.
  - apiGroups: [external.metrics.k8s.io, custom.metrics.k8s.io]
    resources: ["*"]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spyhop-watch
subjects: [{kind: ServiceAccount, name: spyhop}]
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spyhop-watch}
---
# Only for --apply.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spyhop-apply
rules:
  - apiGroups: [apps]
    resources: [deployments/scale, statefulsets/scale]
    verbs: [update]
  # Only for jobs under Flink's operator. It lets the holder change all of such a job.
  - apiGroups: [flink.apache.org]
    resources: [flinkdeployments]
    verbs: [update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spyhop-apply
subjects: [{kind: ServiceAccount, name: spyhop}]
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spyhop-apply}

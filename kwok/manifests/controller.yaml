# Karpenter with the fake cloud's provider. It runs in kube-system because the API server gives priority
# to leader election only there.
apiVersion: v1
kind: ServiceAccount
metadata: {name: karpenter, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: karpenter}
rules:
  # What Karpenter reads to schedule and to drain.
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes, podtemplates, replicationcontrollers, services]
    verbs: &read [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: *read
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: *read
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, storageclasses, volumeattachments]
    verbs: *read
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: *read
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: *read
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers]
    verbs: *read
  - apiGroups: [karpenter.sh]
    resources: [nodeoverlays]
    verbs: *read

  # What Karpenter changes. It cannot create a Node: that is the cloud's work.
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, list, watch, patch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims/status, nodeoverlays/status, nodepools/status]
    verbs: [patch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]

  # The provider.
  - apiGroups: [cloud.sawhorse.test]
    resources: [instances]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [karpenter.kwok.sh]
    resources: [kwoknodeclasses]
    verbs: *read
  - apiGroups: [karpenter.kwok.sh]
    resources: [kwoknodeclasses/status]
    verbs: [patch]
  - apiGroups: [sawhorse.test]
    resources: [faults]
    verbs: [get, list, watch, patch]
  - apiGroups: [sawhorse.test]
    resources: [faults/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes/status] # the condition of the readiness TTL
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: karpenter, namespace: kube-system}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [karpenter-leader-election]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: karpenter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karpenter}
subjects:
  - {kind: ServiceAccount, name: karpenter, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: karpenter, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter}
subjects:
  - {kind: ServiceAccount, name: karpenter, namespace: kube-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: karpenter
  namespace: kube-system
  labels: {app.kubernetes.io/name: karpenter}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: karpenter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: karpenter}
    spec:
      serviceAccountName: karpenter
      priorityClassName: system-cluster-critical
      # On a simulated node the pod would be Ready and run nothing.
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      # A service's variables must not be taken for settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 2
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          imagePullPolicy: Never
          command: [/controller]
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          resources:
            requests: {cpu: 200m, memory: 128Mi}
          # A restart fails the run, so only minutes of silence cause one.
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 30
            periodSeconds: 30
            failureThreshold: 10
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 30
            periodSeconds: 2
            failureThreshold: 30
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

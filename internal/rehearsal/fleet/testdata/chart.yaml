Pulled: registry.example.com/charts/shop:1.0.0
---
# Source: shop/templates/empty.yaml
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: ${CLUSTER_NAME}
spec:
  role: <<NODE_ROLE>>
  userData: "echo $HOSTNAME {{ .Values.x }}"
  kubelet: {maxPods: 58}
  blockDeviceMappings:
    - ebs: {volumeSize: 4Gi}
    - ebs: {volumeSize: 80Gi}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: apps
  namespace: shop
  resourceVersion: "12"
spec:
  disruption:
    budgets: [{nodes: "1", reasons: []}]
  template:
    metadata:
      labels: {cluster: "${CLUSTER_NAME}"}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: "${CLUSTER_NAME}"}
      startupTaints: [{key: node.cilium.io/agent-not-ready, effect: NoExecute}]
      requirements:
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [m]}
status: {conditions: []}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: shop
  labels:
    version: ${VERSION}
  annotations:
spec:
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
      annotations:
        vault.example.com/template: '{{ with secret "db" }}'
    spec:
      serviceAccountName: api
      priorityClassName: important
      runtimeClassName: sandboxed
      nodeSelector: {cluster: "${CLUSTER_NAME}"}
      securityContext:
        runAsUser: ${RUN_AS}
      containers:
        - name: api
          image: ${REGISTRY}/api:<tag>
          args: ["--home=$(POD_NAME)"]
          env: [{name: PASSWORD, value: hunter2}]
          ports:
            - containerPort: ${API_PORT}
          resources:
            requests: {cpu: 500m}
      volumes:
        - name: tls
          secret: {secretName: "${TLS_SECRET}"}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: api, namespace: shop}
spec:
  scaleTargetRef: {kind: Deployment, name: api}
  minReplicas: 3
---
apiVersion: policy/v1beta1
kind: PodDisruptionBudget
metadata: {name: api, namespace: shop}
spec:
  minAvailable: 2
  selector:
    matchLabels: {app: api}
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Service
    metadata: {name: api, namespace: shop}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata: {name: check}
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata:
      name: api-5d9c
      namespace: shop
      ownerReferences: [{kind: Deployment, name: api}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: shop}
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers: [{name: agent, image: agent}]
      volumes: [{name: logs, hostPath: {path: /var/log}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  namespace: shop
  annotations: {helm.sh/hook: pre-install}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: karpenter, namespace: kube-system}
spec:
  template:
    spec:
      containers: [{name: controller, image: controller}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: karpenter.sh/nodepool, operator: DoesNotExist}]

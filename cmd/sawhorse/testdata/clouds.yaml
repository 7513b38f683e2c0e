# Pools of three providers, with workloads that run on each, and two that cannot run.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: azure}
spec:
  disruption: {consolidateAfter: Never, budgets: [{nodes: 100%}]}
  template:
    metadata:
      labels: {kubernetes.azure.com/ebpf-dataplane: cilium}
    spec:
      nodeClassRef: {group: karpenter.azure.com, kind: AKSNodeClass, name: default}
      startupTaints: [{key: node.cilium.io/agent-not-ready, effect: NoExecute, value: "true"}]
      requirements:
        - {key: karpenter.azure.com/sku-family, operator: In, values: [D, E]}
        - {key: karpenter.azure.com/sku-cpu, operator: Lt, values: ["5"]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: gpu}
spec:
  limits: {nvidia.com/gpu: 4, cpus: 64}
  disruption: {consolidateAfter: Never}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
      requirements:
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [g]}
        - {key: karpenter.k8s.aws/instance-gpu-memory, operator: Gt, values: ["20000"]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [reserved]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: auto}
spec:
  disruption: {consolidateAfter: Never, consolidatoinPolicy: WhenEmpty}
  template:
    spec:
      nodeClassRef: {group: eks.amazonaws.com, kind: NodeClass, name: default}
      requirements:
        - {key: eks.amazonaws.com/instance-family, operator: In, values: [m6g]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: on-azure, namespace: shop}
spec:
  selector: {matchLabels: {app: on-azure}}
  template:
    metadata: {labels: {app: on-azure}}
    spec:
      serviceAccountName: shop
      priorityClassName: important
      nodeSelector: {karpenter.azure.com/sku-family: E, topology.disk.csi.azure.com/zone: us-west-2b}
      containers: [{name: app, image: "${IMAGE}"}]
      volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: files, namespace: shop}
spec: {storageClassName: azurefile, accessModes: [ReadWriteMany], resources: {requests: {storage: 5Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: on-gpu}
spec:
  template:
    spec:
      restartPolicy: Never
      runtimeClassName: nvidia
      tolerations: [{operator: Exists}]
      containers: [{name: app, image: app, resources: {limits: {nvidia.com/gpu: 1, ephemeral-storage: 10Gi}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: on-auto}
spec:
  nodeSelector: {eks.amazonaws.com/compute-type: auto}
  containers: [{name: app, image: app}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: kube-system}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: agent, image: agent}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: huge}
spec:
  selector: {matchLabels: {app: huge}}
  template:
    metadata: {labels: {app: huge}}
    spec:
      containers: [{name: app, image: app, resources: {requests: {cpu: 5000}}}]
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: none, namespace: closed}
spec: {hard: {pods: 0}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: refused, namespace: closed}
spec:
  selector: {matchLabels: {app: refused}}
  template:
    metadata: {labels: {app: refused}}
    spec:
      containers: [{name: app, image: app}]

# Objects as an API server returns them, with hunter2 wherever people leave secrets.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
  annotations: {note: hunter2}
spec:
  template:
    metadata:
      annotations: {example.com/token: hunter2, karpenter.sh/do-not-disrupt: "true"}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: []
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: default
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"spec": {"userData": "hunter2"}}'
spec:
  role: hunter2
  userData: export TOKEN=hunter2
  tags: {owner: hunter2}
  amiSelectorTerms: [{alias: al2023@latest}, {name: hunter2}]
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 80Gi, kmsKeyID: hunter2}}]
  kubelet: {maxPods: 58, clusterDNS: [hunter2]}
status:
  subnets: [{id: hunter2, zone: eu-west-1a, zoneID: euw1-az1}]
  conditions: [{type: Ready, status: "False", message: hunter2}]
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: general-a
  labels: {karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: m6i.large}
  annotations: {example.com/token: hunter2}
  managedFields: [{manager: hunter2}]
status:
  providerID: aws:///hunter2
  conditions: [{type: Initialized, status: "True", message: hunter2}]
---
apiVersion: v1
kind: Node
metadata:
  name: a
  annotations: {karpenter.sh/do-not-disrupt: hunter2}
status:
  addresses: [{type: InternalDNS, address: hunter2}]
  images: [{names: [hunter2]}]
---
apiVersion: v1
kind: Pod
metadata: &metadata
  name: web
  namespace: shop
  annotations: {sawhorse.test/note: hunter2, karpenter.sh/do-not-disrupt: 30m}
spec: &pod
  imagePullSecrets: [{name: hunter2}]
  hostAliases: [{ip: 10.0.0.1, hostnames: [hunter2]}]
  initContainers:
    - {name: migrate, image: hunter2, args: [--password, hunter2]}
  containers:
    - name: web
      image: hunter2.example.com/web
      command: [sh, -c]
      args: ["login hunter2 && sleep 5m"]
      workingDir: /hunter2
      env: [{name: PASSWORD, value: hunter2}, {name: FEATURE_GATES, value: hunter2=true}]
      envFrom: [{secretRef: {name: hunter2}}]
      resources: {requests: {cpu: 250m}}
      volumeMounts: [{name: data, mountPath: /hunter2}]
      readinessProbe:
        initialDelaySeconds: 45
        httpGet: {path: "/?token=hunter2", port: 80, httpHeaders: [{name: Authorization, value: hunter2}]}
      startupProbe: {exec: {command: [check, hunter2]}}
      livenessProbe: {grpc: {port: 1, service: hunter2}}
      lifecycle:
        postStart: {exec: {command: [hunter2]}}
        preStop: {exec: {command: [sh, -c, "curl -u me:hunter2 example.com; sleep 20"]}}
  volumes:
    - {name: data, csi: {driver: example.com, volumeAttributes: {key: hunter2}}}
    - name: scratch
      ephemeral:
        volumeClaimTemplate: {metadata: {annotations: {note: hunter2}}, spec: {accessModes: [ReadWriteOnce]}}
status:
  message: hunter2
  containerStatuses: [{name: web, lastState: {terminated: {message: hunter2}}}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec:
  mountOptions: [password=hunter2]
  csi: {driver: ebs.csi.aws.com, volumeHandle: hunter2, volumeAttributes: {key: hunter2}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: ebs.csi.aws.com
parameters: {restuserkey: hunter2}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: karpenter, namespace: kube-system}
spec:
  template:
    spec:
      containers:
        - name: controller
          image: hunter2.example.com/karpenter/controller:1.15.2
          args: [--batch-max-duration, 30s, --cluster-ca-bundle=hunter2]
          env:
            - {name: FEATURE_GATES, value: "NodeRepair=true,hunter2"}
            - {name: INTERRUPTION_QUEUE, value: hunter2}
            - {name: AWS_SECRET_ACCESS_KEY, value: hunter2}

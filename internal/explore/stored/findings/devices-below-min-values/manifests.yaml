apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata:
  name: default
  annotations:
    sawhorse.test/devices: '[{"instanceType": "c-2x-amd64-linux", "driver": "gpu.example.com", "devices": [{"name": "gpu-0"}]}]'
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: main
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: Exists, minValues: 2}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpu
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: gpu
spec:
  devices:
    requests: [{name: gpu, exactly: {deviceClassName: gpu}}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      resourceClaims: [{name: gpu, resourceClaimName: gpu}]
      containers:
        - name: app
          image: registry.k8s.io/pause:3.10

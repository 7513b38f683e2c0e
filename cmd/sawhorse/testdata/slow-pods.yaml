# Each workload is slow in another way.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [c-2x-amd64-linux]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: warms-up}
spec:
  selector:
    matchLabels: {app: warms-up}
  template:
    metadata:
      labels: {app: warms-up}
    spec:
      containers:
        - name: app
          image: app
          resources:
            requests: {cpu: 1500m}
          startupProbe:
            tcpSocket: {port: 80}
            initialDelaySeconds: 70
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: on-probation}
spec:
  minReadySeconds: 100
  selector:
    matchLabels: {app: on-probation}
  template:
    metadata:
      labels: {app: on-probation}
    spec:
      containers:
        - {name: app, image: app}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: flushes}
spec:
  selector:
    matchLabels: {app: flushes}
  template:
    metadata:
      labels: {app: flushes}
    spec:
      terminationGracePeriodSeconds: 130
      containers:
        - name: app
          image: app
          lifecycle:
            preStop:
              exec: {command: [sh, -c, sleep 10m]}

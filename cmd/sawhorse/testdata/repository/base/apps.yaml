apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: api}
spec:
  selector:
    matchLabels: {app: api}
  strategy:
    canary: {maxSurge: 1}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - {name: api, image: api, resources: {requests: {cpu: 400m}}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: api}
spec:
  scaleTargetRef: {kind: Rollout, name: api}
  minReplicaCount: 1
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      containers:
        - {name: agent, image: agent}
---
# It runs once, two minutes into the test, in a pool of its own.
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: 2 9 * * *
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          nodeSelector: {karpenter.sh/nodepool: batch}
          tolerations: [{key: batch, operator: Exists}]
          containers:
            - {name: report, image: report, command: [sh, -c, sleep 30]}

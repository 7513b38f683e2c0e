# The node is replaced. Later a DaemonSet comes, for which the new one has no room.
apiVersion: sawhorse.test/v1alpha1
kind: Scenario
steps:
  - at: 10s
    apply: {apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: default, annotations: {sawhorse.test/image: newer}}}
  - at: 5m
    apply:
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
              - name: agent
                image: agent
                resources:
                  requests: {cpu: "1"}

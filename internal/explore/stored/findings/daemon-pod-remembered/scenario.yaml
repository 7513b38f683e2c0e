apiVersion: sawhorse.test/v1alpha1
kind: Scenario
steps:
  - at: 90s
    apply:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        template:
          metadata:
            annotations: {example.com/revision: "2"}
          spec:
            nodeSelector: {example.com/team: red}
  - at: 3m
    apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        template:
          spec:
            containers:
              - name: app
                image: registry.k8s.io/pause:3.10
                resources:
                  requests: {cpu: 1800m}

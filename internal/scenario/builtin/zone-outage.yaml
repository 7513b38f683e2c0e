# For half an hour, the nodes of the zone with the most pods are cut off, and nothing can be launched there.
apiVersion: sawhorse.test/v1alpha1
kind: Scenario
steps:
  - at: 1m
    apply:
      - apiVersion: sawhorse.test/v1alpha1
        kind: Fault
        metadata: {name: no-launches-in-zone}
        spec:
          type: InsufficientCapacity
          offerings: {zones: ["${MAIN_ZONE}"]}
          remembered: true
          duration: 30m
      - apiVersion: sawhorse.test/v1alpha1
        kind: Fault
        metadata: {name: zone-cut-off}
        spec:
          type: Silent
          target:
            selector:
              matchLabels: {topology.kubernetes.io/zone: "${MAIN_ZONE}"}
          duration: 30m

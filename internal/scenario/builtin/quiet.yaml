# Nothing fails. What happens is Karpenter's own doing: expiry, consolidation and drift.
apiVersion: sawhorse.test/v1alpha1
kind: Scenario
steps: []

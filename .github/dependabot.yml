version: 2
updates:
  - package-ecosystem: github-actions
    directories: [/, /.github/actions/*]
    schedule: {interval: weekly}
    groups:
      actions:
        patterns: ["*"]
  - package-ecosystem: gomod
    directories: [/, /examples/e2e, /examples/e2eframework, /examples/ginkgo]
    schedule: {interval: weekly}
    groups:
      # These compile only at matching versions.
      kubernetes:
        patterns: [k8s.io/*, sigs.k8s.io/*]
      others:
        patterns: ["*"]
        exclude-patterns: [k8s.io/*, sigs.k8s.io/*]
  - package-ecosystem: npm
    directory: /hack/pagelint
    schedule: {interval: monthly}

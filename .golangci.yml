version: "2"

run:
  timeout: 30m

linters:
  default: standard
  enable:
    - errorlint
    - ginkgolinter
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    misspell:
      locale: UK
      mode: restricted # comments only: strings hold the names and messages of APIs
      ignore-rules: # Kubernetes' and Karpenter's own terms
        - artifact
        - artifacts
        - authorization
        - catalog
        - dialog
        - finalize
        - finalized
        - finalizes
        - finalizing
        - initialization
        - initialize
        - initialized
        - initializes
        - initializing
        - marshaled
        - marshaling
        - utilization
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,testing.TB"
        - name: context-keys-type
        - name: dot-imports
          arguments:
            - allowedPackages: &dot-imports
                - github.com/onsi/ginkgo/v2
                - github.com/onsi/gomega
                - github.com/karpenter-sawhorse/sawhorse/framework/match
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
          arguments:
            - disableChecksOnMethods
            - disableStutteringCheck
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming
    staticcheck:
      dot-import-whitelist: *dot-imports
  exclusions:
    generated: lax
    presets:
      - std-error-handling
    rules:
      - path: _test\.go
        linters: [unparam]

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/karpenter-sawhorse/sawhorse

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

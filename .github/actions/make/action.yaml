name: Sawhorse
description: Runs Sawhorse's suites on a checkout of Karpenter, another of its make targets, or a rehearsal of a pull request, with Go's caches.

inputs:
  target:
    description: The make target.
    default: e2e
  karpenter:
    description: The checkout of Karpenter, relative to the workspace. Empty means the release in Sawhorse's go.mod.
    default: .
  cluster:
    description: embedded or kind.
    default: embedded
  suite:
    description: Suites to run, separated by commas. Empty means all.
  focus:
    description: A regular expression that selects specs.
  labels:
    description: A Ginkgo label filter, such as smoke.
  shard:
    description: The part of the selection to run, such as 2/4.
  procs:
    description: How many clusters to run at once.
  feature-gates:
    description: Overrides of Karpenter's feature gates, such as NodeRepair=false.
  kind-node-image:
    description: Kind's node image, which decides the Kubernetes version.
  rehearse:
    description: A file or folder of manifests, relative to the workspace. With it, the action rehearses the pull request's edit of them, and runs no target.
  base:
    description: The commit before that edit.
    default: ${{ github.event.pull_request.base.sha }}
  rehearse-flags:
    description: Further flags of sawhorse rehearse, one to a line, such as --min-availability=75%.
  artifacts:
    description: Where the reports and logs go, relative to the workspace.
    default: _artifacts

runs:
  using: composite
  steps:
    - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
      with:
        go-version: stable # which fetches the release that the Makefile names
        cache: false
    - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        # Not all of ~/.cache/sawhorse, which holds kubeconfigs too.
        path: |
          ~/go/pkg/mod
          ~/.cache/go-build
          ~/.cache/sawhorse/controlplanes
        key: sawhorse-${{ runner.os }}-${{ runner.arch }}-${{ inputs.rehearse && 'rehearse' || inputs.target }}-${{ inputs.cluster }}-${{ github.action_path }}-${{ hashFiles('Makefile', '**/go.sum*', 'internal/build/toolchain/**') }}
        restore-keys: sawhorse-${{ runner.os }}-${{ runner.arch }}-${{ inputs.rehearse && 'rehearse' || inputs.target }}-${{ inputs.cluster }}-
    # Inputs reach make as variables of the environment, so none is ever read as a script.
    # setup-go sets GOTOOLCHAIN=local, which would override the Makefile.
    - run: env -u GOTOOLCHAIN make -C "$GITHUB_ACTION_PATH/../../.." -- "$TARGET"
      shell: bash
      env:
        TARGET: ${{ inputs.rehearse && 'build' || inputs.target }}
        KARPENTER: ${{ inputs.karpenter && format('{0}/{1}', github.workspace, inputs.karpenter) }}
        CLUSTER: ${{ inputs.cluster }}
        SUITE: ${{ inputs.suite }}
        FOCUS: ${{ inputs.focus }}
        LABELS: ${{ inputs.labels }}
        SHARD: ${{ inputs.shard }}
        PROCS: ${{ inputs.procs }}
        FEATURE_GATES: ${{ inputs.feature-gates }}
        KIND_NODE_IMAGE: ${{ inputs.kind-node-image }}
        ARTIFACTS: ${{ github.workspace }}/${{ inputs.artifacts }}
    - if: inputs.rehearse
      run: env -u GOTOOLCHAIN "$GITHUB_ACTION_PATH/rehearse.sh" "$GITHUB_ACTION_PATH/../../../bin/sawhorse"
      shell: bash
      env:
        MANIFESTS: ${{ inputs.rehearse }}
        BASE: ${{ inputs.base }}
        FLAGS: ${{ inputs.rehearse-flags }}
        ARTIFACTS: ${{ github.workspace }}/${{ inputs.artifacts }}

name: Check

on:
  pull_request:
  push:
    branches: [main] # a pull request can read only its own caches and main's

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, e2e, example, upstream]
        include:
          - {target: upstream, labels: smoke}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: ./.github/actions/make
        with:
          target: ${{ matrix.target }}
          karpenter: ""
          labels: ${{ matrix.labels }}
          procs: 4
      - if: failure()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ matrix.target }}
          path: _artifacts
          if-no-files-found: ignore
          overwrite: true
          retention-days: 14

name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The upgrade tests build earlier releases from history.
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/eksroll
          key: tools-${{ hashFiles('tests/tools/**', 'tools/sdk.mk', 'tools/node/package-lock.json', 'tools/python/requirements.txt') }}
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run # The runner's image has jq, Node.js and Python.

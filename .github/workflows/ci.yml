name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    # A whole VM, not a container: the tests make namespaces and load XDP programs.
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/edgelab
            ~/.cargo/registry
          key: ${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('scripts/environment.yml') }}-${{ hashFiles('**/Cargo.lock', 'scripts/setup') }}
          restore-keys: ${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('scripts/environment.yml') }}-
      - run: .ci/run
        env:
          # Incremental state is large, and of little use to a run that starts from a new checkout.
          CARGO_INCREMENTAL: "0"

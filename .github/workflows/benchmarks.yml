name: Benchmarks

# Shared runners are noisy: read the ratios to the peers, which are timed in the same run.
on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  bench:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make bench
      - uses: actions/upload-artifact@v6
        with:
          name: benchmarks-${{ matrix.os }}
          path: .benchmarks
          include-hidden-files: true
          if-no-files-found: error

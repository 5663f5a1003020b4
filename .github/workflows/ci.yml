name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: PostgreSQL ${{ matrix.major }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        major: [15, 16, 17, 18]

    # Debian 12 has PostgreSQL 15 and the pinned linters, and the job is root in it,
    # so the scripts install what they need.  Stopped servers need an init to reap
    # them, and parallel queries more shared memory than Docker's 64 MB.
    container:
      image: debian:bookworm
      options: --init --shm-size=1g

    steps:
      - name: Install git and certificates
        run: |
          apt-get update -qq
          apt-get install -qq --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.major != 15
        with:
          init-shell: none
      - run: bash .ci/run ${{ matrix.major }}
      - name: Install from the package, the archive and a clone
        if: matrix.major == 15
        run: test/packaging/installing.sh

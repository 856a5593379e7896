name: test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"  # nothing is pinned, so this meets the newest releases

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest]
        python: ["3.11", "3.15"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # a test runs the first release
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - if: runner.os == 'Linux'  # a test mounts a small file system in a namespace of its own
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - if: runner.os == 'Linux'
        run: .ci/run
        env:
          # fastscapelib, an oracle for one test, has wheels only for x86-64 and older Pythons.
          ISOTOP_NO_SKIPS: ${{ runner.arch == 'X64' && matrix.python == '3.11' && '1' || '0' }}
      - if: runner.os == 'macOS'
        run: make demo test test-slow

  plain-install:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install --only-binary ":all:" .
      - run: isotop --record --duration 2 && isotop --report && isotop --demo --output canyon.png

  system:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"  # as in the guest, which then needs to compile nothing
      - run: |
          sudo apt-get update -qq
          sudo apt-get install -qq --yes --no-install-recommends \
            qemu-system-x86 mmdebstrap debian-archive-keyring e2fsprogs
          sudo setfacl -m "user:$USER:rw" /dev/kvm
      - run: make test-system

  upgrades:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.15"
      - run: pip install uv && python .ci/wheels.py
      - run: make demo

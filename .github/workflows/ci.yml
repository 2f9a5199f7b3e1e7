name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  CGO_ENABLED: "0"

jobs:
  box:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod

      - name: Apply the fix that policyd doctor names for Ubuntu 24.04
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap apparmor-profiles
          sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
          sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict

      - name: Doctor
        run: |
          make build
          bin/policyd doctor
          bin/policyd stop

      # The tests make user namespaces of their own, which bubblewrap's profile does not cover.
      - name: Let the tests isolate themselves
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      - name: Containment
        shell: bash
        run: |
          tests=$(sed -n 's/^func \(Test[A-Za-z0-9_]*\).*/\1/p' test/e2e/closed_test.go | paste -sd '|' -)
          go test -count=1 ./internal/omnibox/seatbelt
          go test -count=1 -run "^($tests)\$" ./test/e2e

      - name: Everything else
        if: runner.os == 'Linux'
        run: .ci/run

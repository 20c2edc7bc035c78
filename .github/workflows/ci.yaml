name: ci
on:
  push: {branches: [main]}
  pull_request:
  workflow_call:
permissions: {contents: read}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - run: go test ./...

  containers:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: "17\n25"} # Cassandra needs 17; the last is the default
      - name: Install the servers that tests start for themselves
        run: |
          sudo apt-get update -qq
          sudo DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
            just maven influxdb krb5-kdc krb5-admin-server krb5-user rsyslog protobuf-compiler libprotobuf-dev
          # The package's own server would hold the container's ports.
          sudo systemctl disable --now influxdb
          # Ubuntu confines rsyslogd to the files under /etc, and a test gives it its own.
          sudo cp /usr/sbin/rsyslogd /usr/local/bin/
          # The runner has Chrome, and Ubuntu has Chromium only as a snap.
          sudo ln -sf /usr/bin/google-chrome /usr/local/bin/chromium
      - run: just e2e-containers

  starts:
    strategy:
      fail-fast: false
      matrix: {os: [macos-latest, windows-latest]}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    defaults: {run: {shell: bash}}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - run: go install ./cmd/dataflow
      - run: dataflow init && dataflow validate . && dataflow test . && dataflow run .
        working-directory: ${{ runner.temp }}

# `goreleaser release --snapshot --clean` builds everything into dist/, and publishes nothing.
version: 2
project_name: dataflow

env: [CGO_ENABLED=0]

before:
  hooks:
    - go build -trimpath -o bin/dataflow ./cmd/dataflow
    - mkdir -p bin/completions
    - sh -c 'for shell in bash zsh fish powershell; do bin/dataflow completion $shell >bin/completions/dataflow.$shell || exit; done'

builds:
  - main: ./cmd/dataflow
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    wrap_in_directory: true
    files:
      - "*.md"
      - docs
      - deploy
      - pipelines
      - {src: bin/completions/*, dst: completions, strip_parent: true}

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    section: net
    priority: optional
    homepage: https://github.com/dataflow/dataflow
    maintainer: The dataflow project
    description: |-
      moves logs, events and metrics through typed YAML pipelines
      Reads Kafka, files, syslog, GELF, HTTP and JMX. Filters, edits and samples.
      Writes to Splunk, InfluxDB, Honeycomb, Cassandra, Kafka and files.
    dependencies: [adduser, ca-certificates, procps]
    contents:
      - {src: deploy/debian/dataflow.service, dst: /usr/lib/systemd/system/dataflow.service}
      - src: deploy/debian/default
        dst: /etc/default/dataflow
        type: config|noreplace
        file_info: {mode: 0600}
      - {dst: /etc/dataflow, type: dir}
      - {src: pipelines, dst: /usr/share/dataflow/pipelines, type: tree}
      - {src: docs, dst: /usr/share/doc/dataflow, type: tree}
      - {src: bin/completions/dataflow.bash, dst: /usr/share/bash-completion/completions/dataflow}
      - {src: bin/completions/dataflow.zsh, dst: /usr/share/zsh/vendor-completions/_dataflow}
      - {src: bin/completions/dataflow.fish, dst: /usr/share/fish/vendor_completions.d/dataflow.fish}
    scripts:
      postinstall: deploy/debian/postinst
      preremove: deploy/debian/prerm
      postremove: deploy/debian/postrm

checksum:
  name_template: checksums.txt

changelog:
  disable: true

release:
  draft: true
  prerelease: auto
  footer: See [CHANGELOG.md](https://github.com/dataflow/dataflow/blob/{{ .Tag }}/CHANGELOG.md).

# List the recipes.
default:
    @just --list

# Build bin/dataflow.
build:
    CGO_ENABLED=0 go build -o bin/dataflow ./cmd/dataflow

# Run the tests that need only Go.
test *flags:
    go test {{ flags }} ./...

# Run the built binary against real servers. See docs/development.md for what they need.
e2e *flags:
    go test -tags e2e -timeout 30m -count 1 {{ flags }} ./e2e

# Run the same scenarios against the containers in e2e/compose.yaml.
e2e-containers *flags:
    #!/usr/bin/env bash
    set -euo pipefail
    trap 'docker compose -f e2e/compose.yaml down --volumes' EXIT
    docker compose -f e2e/compose.yaml up --wait
    set -a && source e2e/containers.env && set +a
    just e2e {{ flags }}

# Inject faults under load, and check every event against a ledger.
faults seed="1" faults="200" events="10000000":
    go test -tags e2e -timeout 3h -count 1 -v ./e2e/faults -seed {{ seed }} -faults {{ faults }} -events {{ events }}

# Reload under steady traffic, and watch memory, goroutines and file descriptors.
soak time="1h":
    go test -tags e2e,soak -timeout 0 -count 1 -v ./e2e/faults -run TestSoak -for {{ time }}

# Run the benchmarks whose names match, and print the table. Linux only.
bench pattern="." *flags:
    go test -tags e2e -timeout 2h -run '^$' -benchtime 1x -bench 'Benchmark/{{ pattern }}' ./e2e/bench {{ flags }}

# Record the profile that guides the compiler. Linux only.
pgo:
    #!/usr/bin/env bash
    set -euo pipefail
    dir=$(mktemp -d) && trap 'rm -r "$dir"' EXIT && mkdir "$dir/profiles"
    export DATAFLOW_E2E_BINARY="$dir/dataflow"
    CGO_ENABLED=0 go build -trimpath -pgo off -o "$DATAFLOW_E2E_BINARY" ./cmd/dataflow
    go test -tags e2e -run '^$' -benchtime 1x -bench 'Benchmark/^((filter|edit|avro)-hec|influx|honeykaf|.*-kafka|file-parse-file)$' \
        ./e2e/bench -rounds 4 -only dataflow -profile "$dir/profiles"
    go tool pprof -proto "$dir"/profiles/* >cmd/dataflow/default.pgo

# Run each fuzz target for a while.
fuzz time="1m":
    #!/usr/bin/env bash
    set -euo pipefail
    git grep -o '^func Fuzz\w*' -- '*_test.go' | while IFS=': ' read -r file _ target; do
        go test "./$(dirname "$file")" -run '^$' -fuzz "^$target\$" -fuzztime {{ time }} -fuzzminimizetime 2s
    done

# Check the code, tests included.
lint:
    go vet -pgo off -tags e2e,soak,splunkconnector ./...
    golangci-lint run

# Write the JSON Schema and docs/reference again from the config structs.
generate:
    go generate ./...

version: "3"

silent: true

vars:
  TOOLS: .tools/bin

# One setting for all tasks lets them share what Go compiles. Only the race detector needs cgo.
env:
  CGO_ENABLED: "0"

tasks:
  default:
    cmd: ./task --list

  build:
    desc: Build terrace and all plugins into bin/
    vars:
      VERSION:
        sh: git describe --tags --always --dirty 2>/dev/null || echo dev
    cmd: >-
      go build -o bin/
      -ldflags "-s -w -X github.com/terrace-iac/terrace/host/internal/cli.version={{.VERSION}}"
      ./host/cmd/... ./plugins/...

  dist:
    desc: Build a release into dist/; `./task dist -- -h` lists the options
    cmd: go run ./scripts/dist {{.CLI_ARGS}}

  demo:
    desc: Roll out an example environment, with no account
    deps: [build]
    interactive: true
    cmds:
      - command -v tofu >/dev/null || go run ./scripts/install tofu || echo "The demo takes OpenTofu from its publisher instead."
      - PATH="$PWD/bin:$PATH:$PWD/{{.TOOLS}}" examples/demo/demo.sh {{.CLI_ARGS}}

  test:
    desc: Run all tests, or some with `./task test -- -run NAME ./PACKAGE`
    deps: [test-tools]
    # Go's test cache cannot see the binaries that tests build and run. Vetting is lint's job.
    cmd: go test -count=1 -vet=off -timeout 60m {{.CLI_ARGS | default "./..."}}

  race:
    desc: Run the host's, the SDK's and the light plugins' tests under the race detector, or those named
    deps: [test-tools]
    env:
      CGO_ENABLED: "1"
    # The clouds', Kubernetes' and Sigstore's libraries take too long to compile a second time.
    # Many tests wait for a process, so four packages run at a time, the slowest first.
    cmd: >-
      go test -count=1 -vet=off -timeout 30m -race -p 4
      {{.CLI_ARGS | default "./plugins/sources/git/... ./host/... ./sdk/... ./plugins/internal/... ./plugins/local/... ./plugins/notifiers/..."}}

  race-e2e:
    desc: Run the end-to-end tests with the most concurrency, or those named, on a host built with the race detector
    deps: [test-tools]
    env:
      RACE_HOST: "true"
    vars:
      BUSIEST: RunAppliesInOrder|EarlyPlan|AFailureBlocks|UpdateWalks|WaitApplies|RejectionStops|ASignalReaches|LostItsLease|OfRacingRuns|LiveLine|APortalFollows|ARefusedPush|ExamplePromotes|PipelineFromPull
    cmd: go test -count=1 -vet=off -timeout 30m ./e2e {{.CLI_ARGS | default (printf "-run '%s'" .BUSIEST)}}

  bench:
    desc: Measure the targets of docs/performance.md, or some with `./task bench -- -bench NAME`
    cmds:
      - go run ./scripts/install tofu terraform providers aws-provider moto terragrunt
      - go test -run '^$' -bench . -benchtime 1x -timeout 90m ./bench {{.CLI_ARGS}}

  lint:
    desc: Check style, import rules and the protocol
    cmds:
      - go run ./scripts/install golangci-lint buf
      - go vet ./...
      - "{{.TOOLS}}/golangci-lint run ./..."
      - go test -count=1 -vet=off ./internal/testing/importrules
      - "{{.TOOLS}}/buf lint"
      - "{{.TOOLS}}/buf breaking --against proto/baseline.binpb"
      - scripts/check-generated.sh {{.TOOLS}}/buf

  generate:
    desc: Generate Go code from proto/, and docs/commands.md
    cmds:
      - go run ./scripts/install buf
      - "{{.TOOLS}}/buf generate"
      - REGENERATE=1 go test -count=1 -run TestCommandReferenceIsCurrent ./host/internal/cli

  baseline:
    desc: Record the protocol as it is now, which later versions may only add to
    cmds:
      - go run ./scripts/install buf
      - "{{.TOOLS}}/buf build --exclude-source-info --output proto/baseline.binpb"

  test-tools:
    internal: true
    cmds:
      - go run ./scripts/install tofu terraform old-terraform providers aws-provider moto fake-gcs-server kubernetes oras cosign terragrunt actionlint
      - scripts/install-chromium.sh

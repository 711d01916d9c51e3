version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - os.Remove
        - os.RemoveAll
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    rules:
      # Clean-up. Code that writes a file checks Close all the same.
      - linters: [errcheck]
        text: 'Error return value of `.*\.Close` is not checked'
      # Names of parameters document a method that implements an interface.
      - linters: [revive]
        text: '^unused-parameter'
      # The interface has the comment.
      - linters: [revive]
        text: '^exported: exported method'
      - linters: [unparam]
        path: _test\.go

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

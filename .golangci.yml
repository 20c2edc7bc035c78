version: "2"
run:
  build-tags: [e2e, soak, splunkconnector]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, nilerr, revive, unconvert, usestdlibvars, wastedassign]
  settings:
    staticcheck:
      checks: [all, -ST1005, -QF1008] # messages may start with a product's name
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: receiver-naming
        - name: unreachable-code
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
    rules:
      # Interface methods are described once, on the interface.
      - linters: [revive]
        text: exported method .*\.(Compile|SetDefaults|Send|Run|Close|Process|Encode|ServeHTTP) should have comment
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

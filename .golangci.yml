version: "2"
run:
  tests: true
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - misspell
    - modernize
    - nolintlint
    - unconvert
    - usetesting
    - wastedassign
  exclusions:
    presets:
      - std-error-handling
  settings:
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

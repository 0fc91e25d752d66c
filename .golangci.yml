version: "2"
run:
  timeout: 15m
linters:
  enable: [bodyclose, errorlint, gocognit, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      # These return the problem that they have recorded, only so that a hint can be chained on.
      exclude-functions:
        - (*cfgdrive/internal/diag.List).Errorf
        - (*cfgdrive/internal/diag.List).Warnf
        - (*cfgdrive/internal/diag.List).Notef
        - (*cfgdrive/internal/diag.Problem).Fix
        - (*cfgdrive/internal/diag.Problem).Under
        - (*cfgdrive/internal/diag.Problem).Suggest
    gocognit:
      min-complexity: 35
  exclusions:
    presets: [std-error-handling]
    rules:
      # Users' identities are mostly X25519 and SSH keys, so those must go on working.
      - {linters: [staticcheck], text: "not post-quantum"}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

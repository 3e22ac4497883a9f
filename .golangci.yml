version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, lll, nilerr, rowserrcheck, unconvert, usestdlibvars]
  settings:
    lll:
      line-length: 120
      tab-width: 4
  exclusions:
    generated: strict
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]

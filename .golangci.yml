version: "2"
run:
  build-tags: [real, long]
linters:
  default: standard
  enable: [bodyclose, errorlint, gocognit, lll, misspell, unconvert]
  settings:
    gocognit:
      min-complexity: 30
    lll:
      line-length: 120
    misspell:
      ignore-rules: [verfy]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

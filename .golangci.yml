version: "2"
run:
  build-tags: [real, long]
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, unconvert]
  settings:
    misspell:
      ignore-rules: [verfy]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

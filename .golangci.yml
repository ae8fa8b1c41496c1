version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable: [errorlint, misspell, nilerr, revive, unconvert]
  settings:
    misspell:
      ignore-rules: [neighbour, honour, behaviour]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]

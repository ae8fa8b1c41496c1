version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable: [depguard, errorlint, gochecknoglobals, misspell, nilerr, revive, unconvert]
  settings:
    # Imports point one way: each package is denied all those above it.
    depguard:
      rules:
        prepare:
          files: ["**/internal/prepare/*.go"]
          deny: [&preview {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/preview$}]
        survey:
          files: ["**/internal/survey/*.go"]
          deny: [*preview, &prepare {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/prepare$}]
        replace:
          files: ["**/internal/replace/*.go"]
          deny: [*preview, *prepare, &survey {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/survey$}]
        input:
          files: ["**/internal/input/*.go"]
          deny: [*preview, *prepare, *survey, &replace {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/replace$}]
        site:
          files: ["**/internal/site/*.go"]
          deny: [*preview, *prepare, *survey, *replace, &input {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/input$}]
        roll:
          files: ["**/internal/roll/*.go"]
          deny: [*preview, *prepare, *survey, *replace, *input, &site {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/site$}]
        drainer:
          files: ["**/internal/drainer/*.go"]
          deny: [*preview, *prepare, *survey, *replace, *input, *site, &roll {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/roll$}]
        drain:
          files: ["**/internal/drain/*.go"]
          deny: [*preview, *prepare, *survey, *replace, *input, *site, *roll, &drainer {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/drainer$}]
        fit:
          files: ["**/internal/fit/*.go"]
          deny: [*preview, *prepare, *survey, *replace, *input, *site, *roll, *drainer, &drain {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/drain$}]
        snapshot:
          files: ["**/internal/snapshot/*.go"]
          deny: [*preview, *prepare, *survey, *replace, *input, *site, *roll, *drainer, *drain, &fit {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/fit$}]
        report:
          files: ["**/internal/report/*.go"]
          deny: [*preview, *prepare, *survey, *replace, *input, *site, *roll, *drainer, *drain, *fit, &snapshot {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/snapshot$}]
        eks:
          files: ["**/internal/eks/*.go"]
          deny: [*preview, *prepare, *survey, *replace, *input, *site, *roll, *drainer, *drain, *fit, *snapshot, &report {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/report$}]
        asg:
          files: ["**/internal/asg/*.go"]
          deny: [*preview, *prepare, *survey, *replace, *input, *site, *roll, *drainer, *drain, *fit, *snapshot, *report, &eks {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/eks$}]
        lineage:
          files: ["**/internal/lineage/*.go"]
          deny: [*preview, *prepare, *survey, *replace, *input, *site, *roll, *drainer, *drain, *fit, *snapshot, *report, *eks, &asg {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/asg$}]
        leaves:
          files: ["**/internal/gate/*.go", "**/internal/kube/*.go", "**/internal/cloud/*.go", "**/internal/naming/*.go", "**/internal/ami/*.go", "**/internal/advice/*.go", "**/internal/userdata/*.go", "**/internal/value/*.go", "**/internal/window/*.go"]
          deny: [*preview, *prepare, *survey, *replace, *input, *site, *roll, *drainer, *drain, *fit, *snapshot, *report, *eks, *asg, &lineage {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/lineage$}]
        pulumi:
          files: ["**/provider/internal/**", "!**/internal/replace/*.go", "!**/internal/input/*.go", "!**/internal/value/*.go"]
          deny: [{pkg: github.com/pulumi}]
    misspell:
      ignore-rules: [neighbour, honour, behaviour]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [gochecknoglobals], path: '_test\.go$'}
      - {linters: [gochecknoglobals], path-except: 'provider/'}
formatters:
  enable: [gofmt]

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
        survey:
          files: ["**/internal/survey/*.go"]
          deny: [&preview {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/preview$}]
        replace:
          files: ["**/internal/replace/*.go"]
          deny: [*preview, &survey {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/survey$}]
        input:
          files: ["**/internal/input/*.go"]
          deny: [*preview, *survey, &replace {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/replace$}]
        site:
          files: ["**/internal/site/*.go"]
          deny: [*preview, *survey, *replace, &input {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/input$}]
        roll:
          files: ["**/internal/roll/*.go"]
          deny: [*preview, *survey, *replace, *input, &site {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/site$}]
        drainer:
          files: ["**/internal/drainer/*.go"]
          deny: [*preview, *survey, *replace, *input, *site, &roll {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/roll$}]
        drain:
          files: ["**/internal/drain/*.go"]
          deny: [*preview, *survey, *replace, *input, *site, *roll, &drainer {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/drainer$}]
        fit:
          files: ["**/internal/fit/*.go"]
          deny: [*preview, *survey, *replace, *input, *site, *roll, *drainer, &drain {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/drain$}]
        snapshot:
          files: ["**/internal/snapshot/*.go"]
          deny: [*preview, *survey, *replace, *input, *site, *roll, *drainer, *drain, &fit {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/fit$}]
        report:
          files: ["**/internal/report/*.go"]
          deny: [*preview, *survey, *replace, *input, *site, *roll, *drainer, *drain, *fit, &snapshot {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/snapshot$}]
        eks:
          files: ["**/internal/eks/*.go"]
          deny: [*preview, *survey, *replace, *input, *site, *roll, *drainer, *drain, *fit, *snapshot, &report {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/report$}]
        asg:
          files: ["**/internal/asg/*.go"]
          deny: [*preview, *survey, *replace, *input, *site, *roll, *drainer, *drain, *fit, *snapshot, *report, &eks {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/eks$}]
        lineage:
          files: ["**/internal/lineage/*.go"]
          deny: [*preview, *survey, *replace, *input, *site, *roll, *drainer, *drain, *fit, *snapshot, *report, *eks, &asg {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/asg$}]
        leaves:
          files: ["**/internal/gate/*.go", "**/internal/kube/*.go", "**/internal/cloud/*.go", "**/internal/naming/*.go", "**/internal/ami/*.go", "**/internal/advice/*.go", "**/internal/userdata/*.go", "**/internal/value/*.go", "**/internal/window/*.go"]
          deny: [*preview, *survey, *replace, *input, *site, *roll, *drainer, *drain, *fit, *snapshot, *report, *eks, *asg, &lineage {pkg: github.com/eksroll/pulumi-eksroll/provider/internal/lineage$}]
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

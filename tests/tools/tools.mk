# The lab's tools. Each is fetched or built once, into a cache that all clones share. A stamp named
# for the tool's version or checksum says that it is there, so a file's age never causes a rebuild.

CACHE := $(or $(EKSROLL_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/eksroll)
LINT  := $(CACHE)/lint/bin/golangci-lint

TOOLS   := $(abspath $(dir $(lastword $(MAKEFILE_LIST))))
LAB_BIN := $(abspath $(TOOLS)/../../bin/lab)
STAMPS  := $(CACHE)/stamps
CONDA   := $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))

KUBERNETES_VERSION := 1.34
AWS_V6_VERSION     := 5.100.0
AWS_V7_VERSION     := 6.46.0
LINT_VERSION       := 2.12.2
ACTIONLINT_VERSION := 1.7.12
PROMETHEUS_VERSION := 2.34.0
# The commits of eksroll 0.1.0, 0.2.0 and 0.3.0, which the tests upgrade from.
RELEASED_COMMITS   := \
	0857e8371b8b7d04b81ad7017652892930abe7c9 66d9c15c0f26fddf9dbb9572ed4cc610a522db15 dabfb2d6c89aa4db1a5f5a6728dc14d9f307b551

# $(call conda-env,folder,packages,how long)
define conda-env
@test -n "$(CONDA)" || { echo "Cannot fetch $(2): install micromamba, mamba or conda." >&2; exit 1; }
@echo "Fetching $(2) from conda-forge into $(CACHE)/$(1) (about $(3), once)"
@rm -rf "$(CACHE)/$(1)" "$(STAMPS)/$(1)"-*
@$(CONDA) create --yes --quiet --prefix "$(CACHE)/$(1)" --override-channels --channel conda-forge $(2) >/dev/null
@mkdir -p "$(STAMPS)" && touch "$@"
endef

# $(call go-tool,module folder,binary,how long,linker flags)
define go-tool
@command -v go >/dev/null || { echo "Cannot build $(2): install Go." >&2; exit 1; }
@echo "Building $(2) into $(CACHE)/bin (about $(3) on two cores, once)"
@rm -f "$(STAMPS)/$(1)"-*
@cd "$(TOOLS)/$(1)" && go build -ldflags "-s -w $(4)" -o "$(CACHE)/bin/$(2)" tool
@mkdir -p "$(STAMPS)" && touch "$@"
endef

go-stamp = $(STAMPS)/$(1)-$(firstword $(shell cksum < "$(TOOLS)/$(1)/go.mod"))

# $(call cli-version,module folder) is the linker flag by which a Pulumi CLI knows its version.
cli-version = -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$(shell \
	awk '$$1 == "github.com/pulumi/pulumi/pkg/v3" { print $$2 }' "$(TOOLS)/$(1)/go.mod")

LAB_TOOLS := \
	$(STAMPS)/kubernetes-$(KUBERNETES_VERSION) $(STAMPS)/aws-v6-$(AWS_V6_VERSION) $(STAMPS)/aws-v7-$(AWS_V7_VERSION) \
	$(call go-stamp,pulumi) $(call go-stamp,yaml) $(call go-stamp,bridge)

# Including this file must not change what a bare `make` does.
INCLUDERS_GOAL := $(.DEFAULT_GOAL)

.PHONY: lab released oldest-cli prometheus peers
lab: $(LAB_TOOLS)
	@cd "$(TOOLS)/.." && go build -o "$(LAB_BIN)/shim" ./lab/cmd/shim
	@cd "$(LAB_BIN)" && for name in aws kubernetes; do test -L pulumi-resource-$$name || ln -s shim pulumi-resource-$$name; done

# Only the tests need these three.
released: $(RELEASED_COMMITS:%=$(STAMPS)/release-%)
oldest-cli: $(call go-stamp,oldest)
prometheus: $(STAMPS)/prometheus-$(PROMETHEUS_VERSION)

# Only the benchmark needs this.
peers: $(call go-stamp,eksctl)

$(STAMPS)/kubernetes-%:
	$(call conda-env,kubernetes,etcd=3.4 kubernetes-server=$* kubernetes-client=$*,30 s)

$(STAMPS)/aws-v6-%:
	$(call conda-env,aws-v6,terraform-provider-aws=$*,30 s)

$(STAMPS)/aws-v7-%:
	$(call conda-env,aws-v7,terraform-provider-aws=$*,30 s)

$(STAMPS)/prometheus-%:
	$(call conda-env,prometheus,prometheus=$*,20 s)

$(STAMPS)/lint-$(LINT_VERSION):
	$(call conda-env,lint,golangci-lint=$(LINT_VERSION),20 s)

$(STAMPS)/actionlint-%:
	$(call conda-env,actionlint,actionlint=$* shellcheck,20 s)

$(LINT): | $(STAMPS)/lint-$(LINT_VERSION)
	@test -x "$@"

$(STAMPS)/pulumi-%:
	$(call go-tool,pulumi,pulumi,5 min,$(call cli-version,pulumi))

# Its go.mod has the current CLI's versions of other libraries, so that the two builds share them.
$(STAMPS)/oldest-%:
	$(call go-tool,oldest,pulumi-oldest,3 min,$(call cli-version,oldest))

$(STAMPS)/release-%: SOURCE = $(CACHE)/releases/source-$*
$(STAMPS)/release-%:
	@git -C "$(TOOLS)" cat-file -e '$*^{commit}' 2>/dev/null || { \
		echo "Cannot build a release: commit $* is not here. Use a git clone, and run 'git fetch --unshallow' if it is shallow." >&2; exit 1; }
	@echo "Building eksroll as of $* into $(CACHE)/releases (about 1 min on two cores, once)"
	@rm -rf "$(SOURCE)" && mkdir -p "$(SOURCE)" "$(STAMPS)"
	@git -C "$(TOOLS)/../.." archive $* | tar -x -C "$(SOURCE)"
	@cd "$(SOURCE)" && release="../$$(cat provider/VERSION)" && \
		go build -ldflags "-s -w" -o "$$release/plugin/pulumi-resource-eksroll" . && cp schema.json "$$release"
	@rm -rf "$(SOURCE)" && touch "$@"

$(STAMPS)/eksctl-%:
	$(call go-tool,eksctl,eksctl-drain,10 min)

$(STAMPS)/yaml-%:
	$(call go-tool,yaml,pulumi-language-yaml,1 min)

$(STAMPS)/bridge-%:
	$(call go-tool,bridge,pulumi-terraform-bridge,2 min)

.DEFAULT_GOAL := $(INCLUDERS_GOAL)

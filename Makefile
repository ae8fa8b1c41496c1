# `make help` lists the targets.

# The same flags everywhere, so that every Go module here shares one build cache.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false

# How many labs run at once. Each takes about 1 GB.
LABS ?= 6
SEQUENCES ?= 100
STORIES ?= 10000
CORES ?= $(shell getconf _NPROCESSORS_ONLN)

.DEFAULT_GOAL := build
include tests/tools/tools.mk
include tests/tools/operators.mk
include tools/sdk.mk

.PHONY: build demo trial stamp test test-unit test-e2e test-race sim soak bench lint lint-go lint-workflows generate schema check-schema help

build: ## Build the plugin into bin/
	@command -v go >/dev/null || { echo "Cannot build the plugin: install Go." >&2; exit 1; }
	@test -x bin/pulumi-resource-eksroll || echo "Building the plugin (about 5 min on two cores, with an empty Go cache)"
	@go build -o bin/pulumi-resource-eksroll .

demo: build lab ## Make the same edit on aws.eks.NodeGroup and on RollingNodeGroup, with no AWS account
	@go -C tests run ./demo

trial: build ## Check eksroll's assumptions on the real EKS cluster CLUSTER. It says what it will create, and asks first
	@go -C tests build -o ../bin/trial ./trial/cmd
	@PATH="$(CURDIR)/bin:$$PATH" bin/trial -cluster "$$CLUSTER" -image "$${IMAGE:-nginx:1.27}"

test: test-unit check-schema check-sdks test-e2e test-sdk ## Run every test

# The packages whose unit tests run goroutines. The others would add Pulumi to the race build.
CONCURRENT := $(addprefix ./provider/internal/,drainer snapshot kube)

test-unit: ## Run the unit tests, and those of concurrent code under the race detector too
	go test ./...
	CGO_ENABLED=1 go test -race $(CONCURRENT)

test-e2e: build lab released oldest-cli prometheus ## Run the end-to-end tests; RUN=regexp picks some
	go -C tests test -count=1 -timeout=60m -p 1 -parallel $(LABS) -run '$(RUN)' ./lab/... ./bench ./e2e

test-race: ## Run the end-to-end tests against a plugin built with the race detector; RUN=regexp picks some
	CGO_ENABLED=1 go build -race -o bin/race/pulumi-resource-eksroll .
	EKSROLL_PLUGIN_DIR="$(CURDIR)/bin/race" $(MAKE) test-e2e

sim: ## Play STORIES random stories in the simulation, from SEED; WITH=a,b adds features to each, FEATURES=a,b replaces its own, and DENSITY=3 gives each three times as many
	go test -c -o bin/sim.test ./sim
	seq 0 $$(($(CORES) - 1)) | xargs -P $(CORES) -I {} bin/sim.test -test.run TestRandomStories -shards $(CORES) -shard {} \
		-stories $(STORIES) -seed $(or $(SEED),1) -density $(or $(DENSITY),1) -with '$(WITH)' -features '$(or $(FEATURES),-)'

soak: build lab released oldest-cli prometheus ## Play every end-to-end story, the slow ones too, and SEQUENCES random sequences of edits and faults from SEED
	go -C tests test -count=1 -timeout=0 -parallel $(LABS) -v ./e2e -soak -placements 2000 -sequences $(SEQUENCES) -seed $(or $(SEED),1)

bench: build lab $(if $(filter addons,$(PART)),,peers) ## Time a roll beside kubectl and eksctl, and measure it at scale; PART=speed, pace, preview, scale, waves, traffic, components or crowd picks one, and PART=addons or fleet rolls MANIFESTS=folder
	@go -C tests run ./bench -by "$(BY)" $(if $(MANIFESTS),-manifests "$$(cd "$(MANIFESTS)" && pwd)" -without "$(WITHOUT)" -rolls $(or $(ROLLS),1)) $(PART)

lint: lint-go lint-workflows lint-sdk ## Run the linters and type checkers

lint-go: $(LINT)
	for module in . tests tools; do (cd $$module && "$(LINT)" run --config "$(CURDIR)/.golangci.yml" ./...) || exit 1; done

lint-workflows: $(STAMPS)/actionlint-$(ACTIONLINT_VERSION)
	PATH="$(CACHE)/actionlint/bin:$$PATH" actionlint examples/ci/nightly.yml $(wildcard .github/workflows/*.yml)

generate: schema ## Regenerate schema.json, the SDKs and docs/reference.md
	$(MAKE) sdks

stamp: ## For a release: have the plugin and the SDKs name REPOSITORY, the URL that Pulumi fetches the plugin from
	@test -n "$$REPOSITORY" || { echo "Give the repository's URL: make stamp REPOSITORY=https://..." >&2; exit 1; }
	printf '%s\n' "$$REPOSITORY" > provider/schema/REPOSITORY
	$(MAKE) generate

schema:
	go run ./provider/cmd/schema > schema.json.new && mv schema.json.new schema.json

check-schema: ## Fail if schema.json has drifted from the code
	go run ./provider/cmd/schema | diff -u schema.json -

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

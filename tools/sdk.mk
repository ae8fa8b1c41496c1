# The SDKs, the release archives, and the checks on examples and doc samples.

# The SDK tests run this file by itself.
CACHE     ?= $(or $(EKSROLL_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/eksroll)
CONDA     ?= $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))
DIST      ?= dist
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64

SDK_VERSION := $(strip $(shell cat provider/VERSION))
SCHEMA      := $(CURDIR)/schema.json
SDK_BUILD   := $(CURDIR)/tools/.build
DIST_DIR    := $(abspath $(DIST))

# Tool folders are named after their lock files, so checkouts can share the cache and none goes stale.
checksum      = $(firstword $(shell cksum < $(1)))
NODE_TOOLS   := $(CACHE)/node-tools-$(call checksum,tools/node/package-lock.json)
PYTHON_TOOLS := $(CACHE)/python-tools-$(call checksum,tools/python/requirements.txt)
# Pulumi's Node.js SDK needs a newer Node.js to run than the compiler and the linter do.
NODE_VERSION := 22.22.3
NODE_RUNTIME := $(CACHE)/nodejs-$(NODE_VERSION)

TSC     := $(NODE_TOOLS)/node_modules/.bin/tsc
ARCHIVE := go -C tools run ./archive

.PHONY: sdks check-sdks dist dist-plugins dist-npm dist-wheel npm-package \
	lint-sdk lint-typescript lint-python lint-go-samples samples test-sdk sdk-test-tools

$(NODE_TOOLS)/installed:
	mkdir -p $(@D)
	cp tools/node/package.json tools/node/package-lock.json $(@D)
	cd $(@D) && npm ci --ignore-scripts --loglevel=error
	touch $@

$(PYTHON_TOOLS)/installed:
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-compile --no-deps -r tools/python/requirements.txt
	touch $@

$(NODE_RUNTIME)/bin/node:
	@test -n "$(CONDA)" || { echo "Cannot fetch Node.js $(NODE_VERSION): install micromamba, mamba or conda." >&2; exit 1; }
	$(CONDA) create --yes --quiet --prefix $(NODE_RUNTIME) --override-channels --channel conda-forge nodejs=$(NODE_VERSION)

sdks: ## Regenerate the SDKs and docs/reference.md from schema.json
	go -C tools run ./gensdk $(SCHEMA) $(CURDIR)

check-sdks: ## Fail if the SDKs or docs/reference.md have drifted from schema.json
	rm -rf $(SDK_BUILD)/generated
	go -C tools run ./gensdk $(SCHEMA) $(SDK_BUILD)/generated
	diff -u docs/reference.md $(SDK_BUILD)/generated/docs/reference.md
	diff -ru -x go.mod -x go.sum -x node_modules -x bin -x build -x '*.egg-info' -x __pycache__ sdk $(SDK_BUILD)/generated/sdk

dist: dist-plugins dist-npm dist-wheel ## Build the plugin for PLATFORMS, the npm package and the wheel, with checksums
	$(ARCHIVE) sums $(DIST_DIR)/checksums.txt $(DIST_DIR)/*.tar.gz $(DIST_DIR)/*.tgz $(DIST_DIR)/*.whl

dist-plugins: $(PLATFORMS:%=dist-plugin-%)

dist-plugin-%:
	rm -rf $(SDK_BUILD)/plugin-$* && mkdir -p $(SDK_BUILD)/plugin-$* $(DIST_DIR)
	CGO_ENABLED=0 GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) \
		go build -trimpath -buildvcs=false -ldflags='-s -w' \
		-o $(SDK_BUILD)/plugin-$*/pulumi-resource-eksroll$(if $(filter windows-%,$*),.exe) .
	$(ARCHIVE) pack $(DIST_DIR)/pulumi-resource-eksroll-v$(SDK_VERSION)-$*.tar.gz $(SDK_BUILD)/plugin-$*/* $(CURDIR)/LICENSE

# The generated code expects package.json beside it, so the package is the compiler's output folder.
npm-package: $(NODE_TOOLS)/installed
	rm -rf $(SDK_BUILD)/npm && mkdir -p $(SDK_BUILD)
	ln -sfn $(NODE_TOOLS)/node_modules $(SDK_BUILD)/node_modules
	cp -R sdk/nodejs $(SDK_BUILD)/npm
	$(TSC) --project $(SDK_BUILD)/npm --sourceMap false --declarationMap false
	cp sdk/nodejs/package.json sdk/nodejs/README.md LICENSE $(SDK_BUILD)/npm/bin

dist-npm: npm-package
	mkdir -p $(DIST_DIR)
	cd $(SDK_BUILD)/npm/bin && npm pack --loglevel=error --pack-destination $(DIST_DIR)

dist-wheel: $(PYTHON_TOOLS)/installed
	rm -rf $(SDK_BUILD)/wheel && mkdir -p $(SDK_BUILD)/wheel
	umask 022 && cp -R sdk/python/pulumi_eksroll sdk/python/pyproject.toml sdk/python/README.md LICENSE $(SDK_BUILD)/wheel
	umask 022 && SOURCE_DATE_EPOCH=315532800 $(PYTHON_TOOLS)/bin/pip wheel --quiet --no-index --no-deps \
		--no-build-isolation --no-cache-dir --wheel-dir $(DIST_DIR) $(SDK_BUILD)/wheel

lint-sdk: lint-typescript lint-python lint-go-samples ## Lint and type-check the examples, the SDK tests and the docs' samples

# Lays the samples and the examples out by language, and checks the YAML ones.
samples:
	rm -rf $(SDK_BUILD)/typescript $(SDK_BUILD)/python $(SDK_BUILD)/go
	mkdir -p $(SDK_BUILD)/typescript $(SDK_BUILD)/python $(SDK_BUILD)/go
	go -C tools build -o $(SDK_BUILD)/samples ./samples
	$(SDK_BUILD)/samples $(SCHEMA) $(SDK_BUILD) $(wildcard README.md) docs/*.md docs/maintainers/*.md provider/schema/examples/*.md examples/README.md examples/yaml/Pulumi.yaml examples/ci/Pulumi.yaml examples/self-managed/Pulumi.yaml

lint-typescript: samples npm-package
	cp tools/node/eslint.config.mjs $(SDK_BUILD)
	$(NODE_TOOLS)/node_modules/.bin/eslint --config $(SDK_BUILD)/eslint.config.mjs examples/*/*.ts tests/sdk/typescript/*.ts
	cp tools/node/tsconfig.json examples/*/*.ts tests/sdk/typescript/migrate.ts $(SDK_BUILD)/typescript
	$(TSC) --project $(SDK_BUILD)/typescript

RUFF := $(PYTHON_TOOLS)/bin/ruff --config tools/python/ruff.toml

lint-python: samples $(PYTHON_TOOLS)/installed
	$(RUFF) check --no-cache examples/python examples/hooks tests/sdk/python
	$(RUFF) format --no-cache --diff examples/python examples/hooks tests/sdk/python
	MYPYPATH=sdk/python $(PYTHON_TOOLS)/bin/mypy --config-file tools/python/mypy.ini --cache-dir $(PYTHON_TOOLS)/mypy-cache \
		examples/python/__main__.py examples/hooks/hooks.py tests/sdk/python $(SDK_BUILD)/python

# A sample may import whatever the Go example or the SDK's test program does.
lint-go-samples: samples
	cd $(SDK_BUILD)/go && go mod init samples 2>/dev/null && \
		go work init . $(CURDIR)/sdk/go $(CURDIR)/examples/go $(CURDIR)/tests/sdk/go && \
		go build ./... $(CURDIR)/sdk/go/... $(CURDIR)/examples/go/... $(CURDIR)/tests/sdk/go/...

# The tests ask for this themselves, and read where the tools are from what it prints.
sdk-test-tools: $(NODE_TOOLS)/installed $(PYTHON_TOOLS)/installed $(NODE_RUNTIME)/bin/node
	@echo NODE_TOOLS=$(NODE_TOOLS)
	@echo PYTHON_TOOLS=$(PYTHON_TOOLS)
	@echo NODE_RUNTIME=$(NODE_RUNTIME)

test-sdk: lab released sdk-test-tools ## Install the plugin and each SDK from its package, and migrate a group with it
	go -C tools test ./...
	go -C tests test -count=1 -timeout=30m -parallel=2 ./sdk

# Works with GNU Make 3.81, which macOS ships. docs/running.md describes the variables.

# Go images set GOTOOLCHAIN=local, so only the command line overrides this.
GOTOOLCHAIN := go1.27.3
export GOTOOLCHAIN

GOLANGCI_LINT_VERSION := v2.15.0
ACTIONLINT_VERSION := v1.7.12

# Everything is compiled by the clock's toolchain, so that all targets share one build cache.
TOOLCHAIN := go run ./hack/toolchain
RUN := $(TOOLCHAIN) run
TOOLS := bin/tools
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
ACTIONLINT := $(TOOLS)/actionlint-$(ACTIONLINT_VERSION)/actionlint
PAGE_LINT := $(TOOLS)/pagelint/node_modules/.bin
PAGE := internal/report/page/assets
WORKFLOWS := $(wildcard .github/workflows/*.y*ml)

PACKAGES := ./...
EXAMPLES := e2e ginkgo e2eframework
SHARDS := _shards/*
UPSTREAM ?= v1.15.2

# Each is VARIABLE:flag.
CLUSTER_FLAGS := CLUSTER:cluster KARPENTER:karpenter KUBERNETES:kubernetes KIND_NODE_IMAGE:kind-node-image PROVIDER:provider
SELECTION_FLAGS := SUITE:suite FOCUS:focus LABELS:labels SHARD:shard NODES:nodes
# KUBECONFIG needs no flag: sawhorse reads the variable itself.
EXISTING_FLAGS := CONTEXT:context MAX_NODES:max-nodes ALLOW_DISRUPTIVE:allow-disruptive STOP_KUBELETS:stop-kubelets \
	KARPENTER_RELEASE:karpenter-release DEFAULT_NODECLASS:default-nodeclass DEFAULT_NODEPOOL:default-nodepool REPAIR_CONDITION:repair-condition \
	REBOOT_CONDITION:reboot-condition REPAIR_TOLERATION:repair-toleration REBOOT_TOLERATION:reboot-toleration
RUN_FLAGS := $(SELECTION_FLAGS) $(CLUSTER_FLAGS) $(EXISTING_FLAGS) CLOCK:clock PROCS:procs FEATURE_GATES:feature-gates \
	BASE:base ONLY_CHANGED:only-changed ARTIFACTS:artifacts KEEP:keep REPEAT:repeat SEED:seed WATCHDOG:watchdog COVER:cover \
	CONTROLLER_FLAG:controller-flag RACE:race PROFILE:profile
EXPLORE_FLAGS := FOR:for SEED:seed PROCS:procs SHARD:shard CORPUS:corpus SOURCE:source MANIFESTS:filename REPLAY:replay \
	KARPENTER:karpenter WATCHDOG:watchdog ARTIFACTS:artifacts
MERGE_FLAGS := ARTIFACTS:artifacts GITHUB_STEP_SUMMARY:summary

# A variable's text reaches its flag as it was typed: make never expands it, as exporting would, and nor does the shell.
variable = $(firstword $(subst :, ,$(1)))
quoted = '$(subst ','\'',$(value $(1)))'
flag = $(if $(value $(call variable,$(1))),--$(lastword $(subst :, ,$(1)))=$(call quoted,$(call variable,$(1))))
flags = $(foreach pair,$(1),$(call flag,$(pair)))
unexport BUGS SIZES SAMPLE SPECS COVERAGE RELEASE $(foreach pair,$(RUN_FLAGS) $(EXPLORE_FLAGS),$(call variable,$(pair)))
MAKEOVERRIDES :=

.PHONY: help e2e explore example upstream upstream-suites list prepare merge build dist test mutants bench vet lint lint-page generate clean

help: ## Print this help
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-15s %s\n", $$1, $$2 }' Makefile
	@printf '%s\n' '' 'Variables of make e2e (see docs/running.md):' \
		"  SUITE=a,b  FOCUS=regex  LABELS='smoke && !slow'  SHARD=i/n  NODES=n  REPEAT=n  SEED=n" \
		'  CLUSTER=embedded|kind  CLOCK=skip|real  PROCS=n  KIND_NODE_IMAGE=image  KEEP=1' \
		'  KARPENTER=version|dir  KUBERNETES=1.34  CONTROLLER_FLAG=name=value  RACE=1  PROFILE=1' \
		'  FEATURE_GATES=Gate=false,...  ARTIFACTS=dir  WATCHDOG=30m  COVER=1' \
		'  BASE=ref  ONLY_CHANGED=1 (see docs/pull-requests.md)' \
		'  CLUSTER=existing  CONTEXT=name  PROVIDER=file, and others (see docs/providers.md)'

e2e: build ## Run the suites against Karpenter
	@SAWHORSE_MAKE=1 exec bin/sawhorse run $(call flags,$(RUN_FLAGS))

explore: build ## Search for bugs that no spec shows (FOR=10m, or REPLAY=dir; see docs/exploring.md)
	@SAWHORSE_MAKE=1 exec bin/sawhorse explore $(call flags,$(EXPLORE_FLAGS))

upstream: build ## Run them against Karpenter's own KWOK provider (UPSTREAM=v1.15.2 or v1.5.5)
	$(if $(wildcard examples/providers/karpenter-$(UPSTREAM).yaml),,$(error UPSTREAM must be v1.15.2 or v1.5.5))
	@SAWHORSE_MAKE=1 exec bin/sawhorse run --provider=examples/providers/karpenter-$(UPSTREAM).yaml $(call flags,$(RUN_FLAGS))

# Each is copied first, to show that it needs nothing of the checkout but what its go.mod replaces.
example: build ## Run the examples of a team's own module, each on a cluster of its own (EXAMPLES=ginkgo for fewer)
	@copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && trap 'exit 130' INT TERM && for example in $(EXAMPLES); do \
		cp -R examples/$$example "$$copy" && go -C "$$copy/$$example" mod edit -replace="$$(go list -m)=$$PWD" && \
		bin/sawhorse exec -- go -C "$$copy/$$example" test -v . || { cp -R "$$copy/$$example"/_artifacts* examples/$$example; exit 1; }; \
	done

# Their tests import a module that ours do not, so go gets a copy of go.mod to add it to. The specs that are left out
# edit a Deployment of Karpenter.
upstream-suites: build ## Run Karpenter's own regression and disruption suites on our cloud (FOCUS=regex for fewer)
	@cp go.mod bin/upstream.mod && cp go.sum bin/upstream.sum
	@exec bin/sawhorse exec --lean $(call flags,CLOCK:clock) -- go test -mod=mod -modfile=bin/upstream.mod -vet=off -p 1 -v \
		sigs.k8s.io/karpenter/test/suites/regression sigs.k8s.io/karpenter/test/suites/disruption \
		--ginkgo.skip='TerminateFirst|DefaultTopologySpread' --ginkgo.timeout=24h --ginkgo.grace-period=1h $(call flag,FOCUS:ginkgo.focus)

list: build ## Print the specs that make e2e would run
	@bin/sawhorse list specs $(call flags,$(SELECTION_FLAGS))

prepare: build ## Download and compile all that a run needs
	@exec bin/sawhorse prepare $(call flags,$(CLUSTER_FLAGS))

merge: build ## Join the results of the shards in SHARDS (default _shards/*)
	@bin/sawhorse report merge $(call flags,$(MERGE_FLAGS)) -- $(SHARDS)

# Each make links a file of its own and renames it, so that none runs another's half-written one. That file starts as
# a copy of the last, which go leaves alone if it is up to date.
build: ## Compile bin/sawhorse
	@mkdir -p bin && draft=$$(mktemp -d bin/draft.XXXXXX) && trap 'rm -rf "$$draft"' EXIT && trap 'exit 130' INT TERM && \
		{ [ ! -f bin/sawhorse ] || cp bin/sawhorse "$$draft"; } && \
		$(TOOLCHAIN) build "$$draft/sawhorse" ./cmd/sawhorse && mv -f "$$draft/sawhorse" bin/sawhorse

dist: ## Write a release's archive to dist (RELEASE=v1.2.3 names it)
	@$(RUN) go run ./hack/dist $(call flag,RELEASE:version)

test: ## Test Sawhorse itself (PACKAGES=./internal/runner TESTFLAGS=-short for less)
	$(RUN) go test -timeout 60m $(TESTFLAGS) $(PACKAGES)

mutants: ## Plant bugs in Karpenter and see which specs catch them (BUGS=regex for fewer, SAMPLE=n for random ones)
	@$(RUN) go run ./hack/mutants $(call flags,SAMPLE:sample SEED:seed SPECS:specs FOCUS:focus PROCS:procs COVERAGE:coverage FOR:for) -- $(call quoted,BUGS)

bench: build ## Measure speed and memory (see docs/performance.md)
	@$(RUN) go run ./hack/bench $(call flags,SIZES:sizes NODES:nodes KARPENTER:karpenter REPEAT:repeat WATCHDOG:watchdog)

vet: ## Run go vet
	$(RUN) go vet $(PACKAGES)

lint: vet lint-page $(GOLANGCI_LINT) $(if $(WORKFLOWS),$(ACTIONLINT)) ## Run go vet, golangci-lint, actionlint and lint-page
	$(RUN) $(GOLANGCI_LINT) run --allow-serial-runners $(PACKAGES)
	$(if $(WORKFLOWS),$(ACTIONLINT) $(WORKFLOWS))

lint-page: $(PAGE_LINT) ## Check the types of report.html's script, and lint it (needs Node.js)
	$(PAGE_LINT)/tsc --project $(PAGE)
	cd $(PAGE) && "$$OLDPWD/$(PAGE_LINT)/biome" lint --error-on-warnings

generate: ## Rewrite generated code, CRDs and docs/specs.md
	$(RUN) go generate ./...
	$(RUN) go run ./hack/catalogue

clean: ## Remove bin, dist and the default artifacts directories
	rm -rf bin dist _artifacts _artifacts-mutants _artifacts-bench _artifacts-replay _artifacts-[0-9] _artifacts-[0-9][0-9]

$(GOLANGCI_LINT):
	GOBIN="$$PWD/$(@D)" $(RUN) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(ACTIONLINT):
	GOBIN="$$PWD/$(@D)" $(RUN) go install github.com/rhysd/actionlint/cmd/actionlint@$(ACTIONLINT_VERSION)

$(PAGE_LINT): hack/pagelint/package.json hack/pagelint/package-lock.json
	@command -v npm >/dev/null || { echo "Linting the page's script needs Node.js 18 or later, with npm; install them."; exit 1; }
	mkdir -p $(TOOLS)/pagelint && cp $^ $(TOOLS)/pagelint
	npm ci --prefix $(TOOLS)/pagelint --ignore-scripts --no-audit --no-fund

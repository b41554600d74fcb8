BUILD ?= build
PREFIX ?= /usr/local
IMAGE ?= allot:0.1.0
FUZZ_SECONDS ?= 300
SEEDS ?= 1000000
UNITY := -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
SANITIZED := unit_test runtime_test sim_test
SOURCES = $(shell find operator crds reconcilers webhooks test -name '*.h' -o -name '*.cc')
SCRIPTS = $(shell grep -rlE '^\#(!.*/(env )?(ba)?sh$$| shellcheck shell=)' .ci hack test)

# The lock lets several clusters start from one checkout at once.
NINJA = flock $(BUILD) ninja -C $(BUILD)

export PATH := $(CURDIR)/.tools/bin:$(PATH)

.NOTPARALLEL:
.PHONY: build demo test test-node test-gpu test-kai test-controllers bench sanitize lint lint-scripts soak fuzz trace install deb image manifests setup compilers cluster-tools help

build: $(BUILD)/build.ninja ## Build the operator and command line, build/allot
	$(NINJA) allot

# A tree of its own: unoptimised, in unity files and with no tests, it compiles several times as fast.
demo: ## Run sample pods on a local cluster, and show who is on which GPU
	@hack/setup --demo
	cmake -S . -B build-demo -G Ninja $(UNITY) -DCMAKE_BUILD_TYPE=None -DALLOT_TESTS=OFF -DALLOT_LOCAL_CLUSTER=ON
	ninja -C build-demo allot allot-nodes allot-cluster
	ALLOT_BUILD_DIR=build-demo hack/demo

test: setup $(BUILD)/build.ninja ## Run every test that needs neither other projects' programs nor trace data
	$(NINJA)
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel 2
	$(MAKE) sanitize

test-node: setup $(BUILD)/build.ninja ## Run the tests on a real kubelet, in a virtual machine
	hack/node-setup
	$(NINJA) node_test
	$(MAKE) image IMAGE=registry.example.com/allot:0.1.0
	$(BUILD)/node_test

test-gpu: cluster-tools ## Run all that calls NVML on this machine's one GPU, as root
	$(NINJA) gpu_test
	$(BUILD)/gpu_test

test-kai: cluster-tools ## Run Allot with KAI Scheduler's real programs, from KAI_DIR
	$(NINJA) kai_test
	$(BUILD)/kai_test

test-controllers: cluster-tools ## Run Allot with Kueue's, JobSet's, LWS's and Volcano's controllers, from CONTROLLERS_DIR
	$(NINJA) controllers_test
	$(BUILD)/controllers_test

bench: cluster-tools ## Measure cost and speed; beside KAI Scheduler, given KAI_DIR
	$(NINJA) cost_bench microbench
	$(BUILD)/cost_bench
	$(BUILD)/microbench

# Instrumented frames are so large that the deepest document allowed needs a larger stack.
sanitize: build-asan/build.ninja ## Run the unit and simulation tests under ASan and UBSan
	ninja -C build-asan $(SANITIZED)
	ulimit -s 131072; for suite in $(SANITIZED); do ALLOT_SIM_SEEDS=60 build-asan/$$suite --gtest_brief=1 || exit; done

# As unity files, each target's system headers are parsed once. From version 22, they are not searched too.
lint: lint-scripts ## Check the scripts, the format and clang-tidy
	@clang-format-19 --dry-run --Werror $(SOURCES)
	cmake -S . -B build-lint -G Ninja $(UNITY)
	run-clang-tidy-22 -p build-lint -quiet

lint-scripts: setup ## Check only the shell scripts and the dashboard's JavaScript
	shellcheck -x $(SCRIPTS)
	shellcheck --shell=bash operator/cli/completion/allot.bash
	zsh -n operator/cli/completion/allot.zsh
	fish -n operator/cli/completion/allot.fish
	NODE_PATH=$(CURDIR)/.tools/lint/node_modules eslint --max-warnings 0 --config operator/dashboard/eslint.config.cjs \
		operator/dashboard/page test/e2e/dashboard
	tsc --allowJs --checkJs --noEmit --strict --target es2023 operator/dashboard/page/page.js

# TCMalloc saves about a quarter of the time.
soak: setup $(BUILD)/build.ninja ## Simulate SEEDS seeds on all cores, a thousand at a time
	$(NINJA) allot-sim
	seq 1 1000 $(SEEDS) | LD_PRELOAD=libtcmalloc_minimal.so.4 xargs -P "$$(nproc)" -I FIRST $(BUILD)/allot-sim FIRST 1000

fuzz: build-fuzz/build.ninja ## Fuzz the parsers for FUZZ_SECONDS
	ninja -C build-fuzz fuzz_parsers
	mkdir -p build-fuzz/corpus
	ulimit -s 131072; build-fuzz/fuzz_parsers -max_total_time=$(FUZZ_SECONDS) -timeout=10 -artifact_prefix=build-fuzz/ \
		build-fuzz/corpus test/fuzz/seeds

trace: cluster-tools ## Run the first 500 pods of the Alibaba trace in TRACE_DIR on a local cluster
	@test -d "$(TRACE_DIR)" || { echo "Set TRACE_DIR to the folder with cluster-trace-gpu-v2023's CSV files" >&2; exit 2; }
	$(NINJA) allot-trace
	$(BUILD)/allot-trace "$(TRACE_DIR)/openb_node_list_gpu_node.csv" "$(TRACE_DIR)/openb_pod_list_default.csv"

install: build ## Install allot and kubectl-allot under PREFIX
	cmake --install $(BUILD) --prefix $(PREFIX)

deb: build ## Build a Debian package in build/
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)

image: build ## Build the OCI image IMAGE as build/allot-image.tar, with no daemon
	hack/image $(BUILD)/allot $(IMAGE) $(BUILD)/allot-image.tar

manifests: setup ## Render config/manifests from the chart and crds/
	hack/render-manifests

setup: ## Install the packages and tools that are missing
	@hack/setup

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-17s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

compilers:
	@hack/setup --build-only

cluster-tools: setup $(BUILD)/build.ninja
	$(NINJA) allot allot-nodes allot-cluster

# Most of the compiler's time goes to headers, so a dozen sources at once take a third as long.
$(BUILD)/build.ninja: | compilers
	cmake -S . -B $(BUILD) -G Ninja -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=12

build-asan/build.ninja: | setup
	cmake -S . -B build-asan -G Ninja $(UNITY) -DCMAKE_BUILD_TYPE=None -DALLOT_SANITIZE=address,undefined

build-fuzz/build.ninja: | setup
	cmake -S . -B build-fuzz -G Ninja $(UNITY) -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O1 \
		-DALLOT_SANITIZE=address,undefined,fuzzer-no-link

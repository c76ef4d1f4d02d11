PYTHON ?= python3
BIN := .venv/bin
TRIALS ?= 1000000
SHELLCHECK ?= .venv/shellcheck/bin/shellcheck
PYTEST := $(BIN)/pytest
# Two labs fit on two cores: a join mostly waits.
TWO_LABS := -n 2 --dist loadgroup
QUICK := $(addprefix tests/,core commands engine observe node hosts kube cli released)

.PHONY: test test-core test-all simulate soak lint demo figures bench picture dist manifest lock lab-check

test: lab-check lint test-core
	$(PYTEST) -q -m 'not slow' -n 2 tests/etcd
	$(PYTEST) -q -m thorough -n 2 tests/commands
	$(PYTEST) -q -n 2 tests/simulation
	$(PYTEST) -v -m 'not slow' $(TWO_LABS) tests/cluster

test-core: .venv/installed
	$(PYTEST) -q -m 'not slow and not thorough' -n 2 $(QUICK)

test-all: lab-check lint
	$(PYTEST) -q -n 2 $(QUICK) tests/simulation tests/etcd tests/install
	$(PYTEST) -v $(TWO_LABS) tests/cluster
	LAB_RELEASE=1.30 $(PYTEST) -v -m every_release $(TWO_LABS) tests/etcd tests/cluster

simulate: .venv/installed
	$(BIN)/python -m tests.simulation $(TRIALS)

soak: lab-check
	$(PYTEST) -v -n 2 --dist load --maxschedchunk 1 tests/soak

lint: .venv/installed $(filter .venv/%,$(SHELLCHECK))
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(SHELLCHECK) $$(find kubectl_etcd -name '*.sh')

demo: .venv/installed
	$(BIN)/python -m tests.cluster.demo

figures: .venv/installed
	$(BIN)/python -m tests.cluster.figures

bench: lab-check
	$(BIN)/python -m tests.bench $(BENCH)

picture: lab-check
	$(BIN)/python -m tests.cluster.picture

dist: .venv/installed
	$(BIN)/python release/dist.py archive
	$(BIN)/python release/dist.py manifest

manifest: .venv/installed
	$(BIN)/python release/dist.py manifest

lab-check: .venv/installed
	$(BIN)/python -m tests.lab check

lock: .venv/installed
	$(BIN)/uv pip compile -q pyproject.toml --group dev --universal --python-version 3.11 \
		--generate-hashes --custom-compile-command 'make lock' -o requirements.lock

.venv/shellcheck/bin/shellcheck: | .venv/installed
	micromamba create -qy -p $(CURDIR)/.venv/shellcheck -c conda-forge shellcheck=0.11

.venv/installed: requirements.lock pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install -q "$$(grep -o '^uv==[0-9.]*' requirements.lock)"
	$(BIN)/uv pip install -q --python $(BIN)/python --require-hashes -r requirements.lock
	$(BIN)/uv pip install -q --python $(BIN)/python --no-deps -e .
	touch $@

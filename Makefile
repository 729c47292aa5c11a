PYTHON ?= python3
# More than the cores of a small machine, since many tests wait for a server.
WORKERS ?= 3
BIN := .venv/bin
SOURCE := libs services benchmarks scripts tests conftest.py
PYTEST = $(BIN)/pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder
GENERATED := libs/client/orbitwell_client/generated

.PHONY: run up install test test-slow lint format bench bench-speed schemas pins

# ARGS are passed on, as in: make run ARGS="--port 8000"
run: install
	$(BIN)/orbitwell serve $(ARGS)

up: install
	@[ -n "$$ORBITWELL_NATS_URL" ] || scripts/install-nats $(BIN)
	$(BIN)/orbitwell up $(ARGS)

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Orbitwell needs Python 3.11 or newer. Try: make PYTHON=python3.12")'
	@[ -x $(BIN)/pip ] || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps -e .
	@$(BIN)/python -m compileall -q -x /tests/ libs services
	@touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install --quiet -r requirements-dev.txt
	@touch $@

test: .venv/installed-dev
	@scripts/install-nats $(BIN)
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: .venv/installed-dev
	@scripts/install-nats $(BIN)
	$(PYTEST) -m slow $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check $(SOURCE)
	$(BIN)/ruff format --check $(SOURCE)
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: .venv/installed-dev
	$(BIN)/ruff format $(SOURCE)
	$(BIN)/ruff check --fix $(SOURCE)

# DATA is the folder of public benchmark data; docs/benchmarks.md says what goes in it.
bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(ARGS)

# MEM0 is the interpreter of an environment that has benchmarks/speed/requirements-mem0.txt; see docs/benchmarks.md.
bench-speed: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed --data $(DATA) $(if $(MEM0),--mem0 $(MEM0)) $(ARGS)

schemas: .venv/installed-dev
	$(BIN)/python -m orbitwell_common.events.schemas schemas
	$(BIN)/python scripts/generate_client.py
	$(BIN)/ruff check --quiet --select I --fix-only $(GENERATED)
	$(BIN)/ruff format --quiet $(GENERATED)

pins: install
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml -o requirements.txt
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --extra dev \
		-c requirements.txt -o requirements-dev.txt

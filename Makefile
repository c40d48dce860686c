PYTHON ?= python3
BIN := .venv/bin
# One more than the cores, because many tests wait on a socket or a browser.
WORKERS ?= $(shell expr $$(nproc) + 1)

.PHONY: setup demo test test-install lint

setup: .venv/.ready

.venv/.ready: pyproject.toml constraints.txt
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet -c constraints.txt uv; }
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt -e '.[lab]' --group dev
	touch $@

demo: setup
	$(BIN)/smr demo $(ARGS)

test: setup
	$(BIN)/pytest -q -n $(WORKERS) --dist worksteal $(ARGS)
	$(BIN)/coverage run --branch --source firmware_py/smr_edge/guard -m pytest -q tests/edge/guard -k 'not no_sequence'
	$(BIN)/coverage report --show-missing --fail-under 100

# Builds wheels and archives and installs them elsewhere, so it needs the package index.
test-install: setup
	$(BIN)/pytest -q -o addopts=--import-mode=importlib tests/install $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint

setup: .venv/.ready

.venv/.ready: pyproject.toml constraints.txt
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet -c constraints.txt uv; }
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt -e '.[lab]' --group dev
	touch $@

demo: setup
	$(BIN)/smr demo $(ARGS)

test: setup
	$(BIN)/pytest -q -n auto --dist worksteal $(ARGS)
	$(BIN)/coverage run --branch --source firmware_py/smr_edge/guard -m pytest -q tests/edge/guard -k 'not no_sequence'
	$(BIN)/coverage report --show-missing --fail-under 100

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each target sets up what it needs from python3 and make alone.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick lint wheel-check bench bench-train bench-accuracy study

demo: .venv/.installed
	$(BIN)/mlassess train configs/digits.yaml > /dev/null
	$(BIN)/mlassess report latest

test: .venv/.dev-installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

quick: .venv/.dev-installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -m "not slow"

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

wheel-check:
	PYTHON=$(PYTHON) .ci/check-wheel

bench: .venv-bench/.installed
	.venv-bench/bin/python -m benchmarks.forest $(ARGS)

bench-train: .venv/.installed
	$(BIN)/python -m benchmarks.whole_run $(ARGS)

# TABLES is a folder of tables, as benchmarks/accuracy_tables.py writes them.
bench-accuracy: .venv/.installed
	$(BIN)/python -m benchmarks.accuracy $(TABLES) $(ARGS)

study: .venv/.installed
	$(BIN)/python -m benchmarks.coverage
	$(BIN)/python -m benchmarks.verdicts
	$(BIN)/python -m benchmarks.splits $(if $(TABLES),100 $(TABLES))
	$(if $(TABLES),$(BIN)/python -m benchmarks.conformal $(TABLES))
	$(if $(TABLES),$(BIN)/python -m benchmarks.decisions $(TABLES))

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/.installed

# The peers get an environment of their own, one by one, so that one that fails is merely absent.
.venv-bench/.installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet --editable .
	grep -v '^#' benchmarks/requirements.txt | while read -r peer; do \
		.venv-bench/bin/python -m pip install --quiet "$$peer" || echo "Going on without $$peer"; \
	done
	touch $@

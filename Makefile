PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: example test test-slow lint bench calibrate generated

example: .venv/base
	$(BIN)/snakemake --cores all

test: SELECTED := not slow
test-slow: SELECTED := slow
test test-slow: .venv/test
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m pytest --numprocesses 3 --dist worksteal -m "$(SELECTED)"

lint: .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" snakefmt --check Snakefile workflow
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/peers
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks.speed $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m benchmarks.shares)

calibrate: .venv/base
	$(BIN)/python -m benchmarks.calibrate $(ARGS)

generated: .venv/base
	$(BIN)/python -m ablative.config.reference schema > workflow/schemas/config.schema.json
	$(BIN)/python -m ablative.config.reference page > docs/config.md

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/test .venv/lint .venv/peers .venv/slurm: .venv/base
	$(INSTALL) '.[$(@F)]'
	touch $@

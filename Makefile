PYTHON ?= python3
SCENARIO ?= ELS-001
K ?= 5
BIN := .venv/bin
READY := .venv/.installed

# make would take AGENT, MODEL or SEED from the environment too, where other tools set them.
option = $(if $(filter command line,$(origin $(1))),$(2) '$($(1))')
AGENT_OPTIONS = $(call option,AGENT,--agent) $(call option,MODEL,--model)

.PHONY: simulate install test test-slow lint check faults replay ui bench docs pin

simulate: $(READY)
	@set -f; $(BIN)/sim run $(SCENARIO) -k $(K) $(AGENT_OPTIONS) $(call option,SEED,--seed) $(ARGS)

install: $(READY)

# pip compiles all but an editable package, and where PYTHONDONTWRITEBYTECODE is set, nothing else would.
$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	@echo 'Installing into .venv. The first time, this takes a few minutes.' >&2
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]' >&2
	@$(BIN)/python -m compileall -q sim mock_mcp agents
	@touch $@

test: $(READY)
	$(BIN)/pytest -n 2 -q -rfEs -m 'not slow'

test-slow: $(READY)
	$(BIN)/pytest -n 2 -q -rfEs -m slow --dist worksteal

check: $(READY)
	$(BIN)/sim check scenarios

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

faults: $(READY)
	$(BIN)/python tests/faults/suite.py

replay: $(READY)
	@$(BIN)/sim replay $(call option,EPISODE,) $(AGENT_OPTIONS) $(ARGS)

bench: $(READY)
	$(BIN)/python benchmarks/run.py $(ARGS)

docs: $(READY)
	$(BIN)/python docs/generate.py

ui: $(READY)
	@$(BIN)/sim ui $(ARGS)

# Pins what .venv holds now, by name and version alone.
pin:
	$(BIN)/pip list --format=freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt

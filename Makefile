PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
CLIENTS := .clients/claude-2.1.358 .clients/claude-2.1.238 .clients/codex-0.177.3 \
	.clients/copilot-1.0.102 .clients/gemini-0.72.0
OPENSSH := build/openssh

.PHONY: run demo test test-slow test-client clients check bench soak

run: $(VENV)/installed
	$(BIN)/gatewatch $(ARGS)

demo: $(VENV)/installed
	$(BIN)/gatewatch demo

test: $(VENV)/installed-test
	$(BIN)/pytest -n auto --dist worksteal -m 'not client and not slow' $(ARGS)

test-slow: $(VENV)/installed-test
	$(BIN)/pytest -n auto --dist worksteal -m 'not client and slow' $(ARGS)

test-client: $(VENV)/installed-dev clients $(OPENSSH)
	$(BIN)/pytest -n 2 -m client --no-shortcuts $(ARGS)

check: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: $(VENV)/installed-dev $(if $(findstring --transcripts,$(ARGS)),.clients/ccusage-20.0.24/package.json)
	$(BIN)/python -m benchmarks $(ARGS)

soak: $(VENV)/installed-dev clients $(OPENSSH)
	$(BIN)/python -m benchmarks.soak $(ARGS)

clients: $(CLIENTS:=/package.json)

.clients/claude-%/package.json:
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund @anthropic-ai/claude-code@$*

.clients/ccusage-%/package.json:
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund ccusage@$*

.clients/codex-%/package.json:
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund @openai/codex@$*

.clients/copilot-%/package.json:
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund @github/copilot@$*

.clients/gemini-%/package.json:
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund @google/gemini-cli@$*

$(OPENSSH):
	.ci/unpack-openssh $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gatewatch needs Python 3.11 or later; try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

# Python compiles what the tests import, which is a small part of these packages.
$(VENV)/installed-test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --editable '.[test]'
	@touch $@ $(VENV)/installed

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/installed $(VENV)/installed-test

PYTHON ?= python3
BIN := .venv/bin
CHECKS := test-cluster test-laptop test-networks test-unit lint

.PHONY: install demo bench test test-all $(CHECKS)

install: .venv/installed

# Every Ray worker imports these packages anew, and does so five times faster from bytecode.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/skinray demo

# About half an hour on an idle machine. SECTIONS picks some of those in benchmarks/suite.
bench: install
	$(if $(SKINRAY_DATA),,$(error Set SKINRAY_DATA to the folder of real data: docs/performance.md))
	$(BIN)/python -m benchmarks.suite $(SECTIONS)

# Two at a time and the longest first, since each spends much of its time waiting for one process.
test: install
	$(MAKE) --jobs 2 --output-sync --no-print-directory $(CHECKS)

test-all: lint
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

NETWORK_TESTS := tests/cluster/test_networks_that_diagnose.py
QUICK := $(BIN)/pytest -m 'not slow'

test-cluster: install
	$(QUICK) tests/cluster --ignore $(NETWORK_TESTS)

test-laptop: install
	$(QUICK) tests/test_*.py

test-networks: install
	$(QUICK) $(NETWORK_TESTS)

test-unit: install
	$(QUICK) tests/unit

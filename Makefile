PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo bench test test-all lint test-scoring test-rest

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

# Side by side, since both spend much of their time waiting for one process to start.
test: install
	$(MAKE) --jobs 2 --output-sync --no-print-directory test-scoring lint test-rest

test-all: lint
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

NETWORK_TESTS := tests/cluster/test_networks_that_diagnose.py

test-scoring: install
	$(BIN)/pytest -m 'not slow' tests/cluster --ignore $(NETWORK_TESTS)

test-rest: install
	$(BIN)/pytest -m 'not slow' tests/unit tests/test_*.py
	$(BIN)/pytest -m 'not slow' $(NETWORK_TESTS)

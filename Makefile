PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint test-cluster test-rest

install: .venv/installed

# Every Ray worker imports these packages anew, and does so five times faster from bytecode.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/skinray demo

# Side by side, since both spend much of their time waiting for one process to start.
test: install
	$(MAKE) --jobs 2 --output-sync --no-print-directory test-cluster lint test-rest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-cluster: install
	$(BIN)/pytest tests/cluster

test-rest: install
	$(BIN)/pytest --ignore tests/cluster

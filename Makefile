PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-firefox test-nginx test-azurite test-model_server test-spark lint generated bench

demo: .venv/.product
	$(BIN)/loupe demo

# Three workers keep two cores busy, as browser tests often wait.
test: .venv/.dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder -m "not slow"

# The longest trials of kills and full disks, a short soak, and installs from a wheel and from git.
test-slow: .venv/.dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 3 -m slow

# These need the program on the PATH, or its path in LOUPE_FIREFOX, LOUPE_NGINX, LOUPE_AZURITE or LOUPE_TRANSFORMERS.
# nginx needs openssl too. azurite-blob is in the npm package azurite.
test-firefox test-nginx test-azurite test-model_server: test-%: .venv/.dev
	$(BIN)/pytest tests/integration/test_$*.py

# This needs Java 17 or later. It installs PySpark, which is 450 MB.
test-spark: .venv/.dev
	$(BIN)/python -m pip install --quiet "pyspark>=4"
	$(BIN)/pytest tests/integration/test_spark.py

lint: .venv/.dev app/node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npm --prefix app run --silent lint

generated: .venv/.dev
	$(BIN)/python -m tests.release.generate

# Some alone: make bench ONLY="ingest queries"
bench: .venv/.dev
	$(BIN)/python -m tests.benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/.product

# Only `make lint` needs Node.
app/node_modules/.installed: app/package.json
	cd app && npm install --no-package-lock --no-audit --no-fund --no-update-notifier --ignore-scripts
	touch $@

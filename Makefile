# Every target sets up what it needs, in .venv.
PYTHON ?= python3.15
# dlt, which the benchmarks compare with, has no release for 3.15.
PEER_PYTHON ?= python3.14
BIN := .venv/bin

.PHONY: demo test lint docs soak bench spark

demo: .venv/installed
	$(BIN)/archiver demo
	@echo
	@echo "Before those, put archiver on your PATH: . $(CURDIR)/$(BIN)/activate"

test: .venv/installed-dev
	$(BIN)/pytest -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	WRITE_DOCS=1 $(BIN)/pytest --quiet -k page_of_commands tests/test_package.py

# The seeded tests at full length, with 200 kills among them.
soak: .venv/installed-dev
	$(BIN)/pytest -n auto --soak

bench: .venv/installed .venv-bench/installed
	$(BIN)/python -m benchmarks.run $(BENCH)

# Needs Java 17 or later.
spark: .venv/installed-dev .venv-spark/installed
	SPARK_PYTHON=$(CURDIR)/.venv-spark/bin/python $(BIN)/pytest tests/spark/check_spark.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

.venv-bench/installed: benchmarks/requirements.txt
	$(PEER_PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --requirement $<
	touch $@

.venv-spark/installed:
	$(PYTHON) -m venv .venv-spark
	.venv-spark/bin/pip install --quiet pyspark
	touch $@

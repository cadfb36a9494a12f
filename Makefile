# Every target does its own set-up, in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
UV := $(BIN)/uv --quiet --no-python-downloads
TESTS ?= -n auto --dist worksteal
NEWEST_PYTHON ?= .venv-conda/bin/python
USERS_EXTRAS := atlas dask documents postgres spark

.PHONY: demo test test-engines test-floors test-newest lint bench accuracy

demo: .venv/core
	$(BIN)/elsewhere demo

test: .venv/dev
	$(BIN)/pytest $(TESTS)

# Needs PostgreSQL's server programs and Java 17 or later.
test-engines: .venv/engines
	$(BIN)/pytest tests/database --engines -k "atlas or not (duckdb or sqlite or translated)"

# The oldest release of each dependency that pyproject.toml allows. The tests' own tools are the newest that fit.
test-floors: .venv/uv
	$(UV) venv --clear --python $(BIN)/python .venv-floors
	$(UV) pip compile pyproject.toml $(USERS_EXTRAS:%=--extra %) --resolution lowest-direct \
		--python .venv-floors --output-file .venv-floors/floors.txt
	$(UV) pip install --python .venv-floors --constraints .venv-floors/floors.txt --editable '.[dev,atlas]'
	.venv-floors/bin/pytest $(TESTS)

# The newest release of everything, on conda-forge's newest Python. Without micromamba, give NEWEST_PYTHON=python3.14.
test-newest: .venv/uv $(filter .venv-conda/%,$(NEWEST_PYTHON))
	$(UV) venv --clear --python $(NEWEST_PYTHON) .venv-newest
	$(UV) pip install --python .venv-newest --editable '.[dev,atlas]'
	.venv-newest/bin/pytest $(TESTS)

lint: .venv/engines
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench
	$(BIN)/python -m benchmarks $(ARGS)

accuracy: .venv/dev
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/uv: constraints.txt | $(BIN)/python
	$(INSTALL) uv
	touch $@

.venv-conda/bin/python:
	@command -v micromamba >/dev/null || { echo "Install micromamba, or name a Python with NEWEST_PYTHON=."; exit 1; }
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-conda --channel conda-forge python

.venv/core: TARGET = .
.venv/dev: TARGET = .[dev]
.venv/engines: TARGET = .[dev,postgres,spark,atlas]
.venv/bench: TARGET = .[dev,bench]
.venv/core .venv/dev .venv/engines .venv/bench: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '$(TARGET)'
	touch $@

# Each target sets up what it needs in .venv. Pass options as ARGS="...".
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet $(PIP_ARGS) --editable

.PHONY: help demo test lint export outputs docs readme bench install
.DELETE_ON_ERROR:

help: ## List these targets
	@sed -n 's/^\([a-z]*\):.*## /\1	/p' Makefile

demo: $(VENV)/.core ## Learn and compare three metrics on UCI letter
	$(BIN)/ck-metric evaluate letter $(ARGS)

test: install ## Run the tests and every notebook
	$(BIN)/python -m pytest -n auto --maxprocesses 8 --dist loadgroup $(ARGS)

lint: install ## Check style, format and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

export: install ## Format and clean the notebooks, and write the package from them
	$(BIN)/ruff format .
	$(BIN)/nbdev_clean
	$(BIN)/nbdev_export

outputs: install ## Run the pages that people read, and store their outputs
	$(BIN)/python -m tools.outputs $(ARGS)

docs: install ## Build the site in _docs (needs Quarto)
	$(BIN)/python -m tools.docs $(ARGS)

readme: install ## Write README.md from nbs/index.ipynb and the results files
	$(BIN)/python -m tools.readme

bench: install ## Measure speed and memory against other libraries
	$(BIN)/python -m benchmarks $(ARGS)

install: $(VENV)/.dev ## Install the package, its extras and the development tools

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: settings.ini setup.py | $(BIN)/python
	$(INSTALL) .
	@touch $@

$(VENV)/.dev: settings.ini setup.py | $(BIN)/python
	$(INSTALL) ".[dev,dask,faiss,parquet]"
	@touch $@ $(VENV)/.core

PYTHON ?= python3
VENV ?= .venv
# Installed before the rest, so that you choose the build: make TORCH="torch --index-url ..."
TORCH ?= torch==2.13.0

BIN := $(VENV)/bin
STAMP := $(VENV)/.installed

.PHONY: install demo test lint gpu-check gpu-bundle

install: $(STAMP)

$(STAMP): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: $(STAMP)
	$(BIN)/python experiments/demo.py demo

test: $(STAMP)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

# With a bundle and no .venv, nothing is downloaded: the machine's own Python and torch are checked.
IS_OFFLINE := $(and $(wildcard gpu-bundle),$(if $(wildcard $(STAMP)),,yes))
gpu-check: $(if $(wildcard gpu-bundle),,$(STAMP))
	$(if $(IS_OFFLINE),$(PYTHON),$(BIN)/python) -m experiments.gpu_check $(FLAGS)

gpu-bundle: $(STAMP)
	$(BIN)/python -m experiments.gpu_check.bundle $(FLAGS)

lint: $(STAMP)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

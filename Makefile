PYTHON ?= python3
PRESET ?= demo
BIN := .venv/bin
export JUPYTER_PREFER_ENV_PATH := 1

ifneq ($(shell uv --version 2>/dev/null),)
CREATE := uv venv --quiet --seed --python $(PYTHON) .venv
INSTALL := uv pip install --quiet --compile-bytecode --python $(BIN)/python
else
CREATE := $(PYTHON) -m venv .venv
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
endif

.PHONY: setup demo test lint lab sweep report bench thinking essays

setup: .venv/.installed

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "samplemore needs Python 3.11+: try make PYTHON=python3.11")'
	$(CREATE)

.venv/.installed: pyproject.toml | $(BIN)/python
	@echo "Installing into .venv; the first time takes a minute or two."
	$(INSTALL) --editable .
	@$(BIN)/python -m compileall -q samplemore_nb
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --editable '.[dev]'
	@touch $@

demo: setup
	@$(BIN)/samplemore run demo

sweep: setup
	@$(BIN)/samplemore run $(PRESET)

# make report DIR=outputs/demo; without DIR, the recorded study
report: setup
	@$(BIN)/samplemore report $(DIR)

# Kernels start here and not in notebooks/, so that they share outputs/ and .env with the other targets.
lab: setup
	@echo 'import os, sys; os.chdir(os.path.dirname(sys.prefix))' > .venv/startup.py
	PYTHONSTARTUP="$(CURDIR)/.venv/startup.py" $(BIN)/jupyter lab notebooks/tour.ipynb --ServerApp.root_dir=. $(LAB_FLAGS)

test: .venv/.installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Run the notebooks that keep their outputs again. A test fails when those are out of date.
essays: .venv/.installed-dev
	$(BIN)/python tests/essays.py

# A real thinking model, embedded and through Ollama. It downloads 6 GB, and needs ollama on PATH.
thinking: .venv/.installed-dev
	$(BIN)/python benchmarks/thinking_model.py

# make bench ONLY=replay runs one
BENCHMARKS := certainty sharing bill overhead scale folder grading tasks replay analysis explorer importing interfaces threads settle weighted
bench: .venv/.installed-dev
	@for name in $(or $(ONLY),$(BENCHMARKS)); do echo; echo "== $$name"; $(BIN)/python benchmarks/$$name.py || exit 1; done

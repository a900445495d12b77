PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
STATISTICS := $(shell find server/cutscore_server/statistics -name '*.py')

# Tests and benchmarks start hundreds of processes, and each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint stubs bench docs

demo: .venv/kernels
	$(BIN)/cutscore demo

test: .venv/kernels
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/kernels
	$(BIN)/python -m benchmarks

docs: .tools/docs/installed
	.tools/docs/bin/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs/site . site

stubs: .tools/stubs/installed
	.tools/stubs/bin/python proto/generate.py

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# numba's cache does not notice a change to a kernel that another file calls.
.venv/kernels: $(INSTALLED) $(STATISTICS)
	find server -name '*.nb[ic]' -delete
	touch $@

# The generator's version sets the lowest grpcio and protobuf that the stubs run on.
.tools/stubs/installed:
	$(PYTHON) -m venv .tools/stubs
	.tools/stubs/bin/pip install --quiet grpcio-tools==1.71.2
	touch $@

.tools/docs/installed: docs/site/requirements.txt
	$(PYTHON) -m venv .tools/docs
	.tools/docs/bin/pip install --quiet --requirement $<
	touch $@

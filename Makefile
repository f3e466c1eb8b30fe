PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PRIVATE_ACCESS := $(BIN)/ruff check fastrnn --exclude fastrnn/_kernels --select SLF001 \
	--ignore-noqa --output-format concise

.PHONY: demo test test-all test-platforms coverage lint docs bench bench-law

demo: $(VENV)/.has-plot
	$(BIN)/python -m fastrnn demo --plot demo.png

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

test-all: $(VENV)/.has-test $(VENV)/.has-torch
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile -m "not emulated"

test-platforms: $(VENV)/.has-platforms
	$(BIN)/python -m tools.platforms $(ARGS)

# Kernels run as Python on the reference backend, where coverage can see their lines.
coverage: $(VENV)/.has-test $(VENV)/.has-coverage
	NUMBA_DISABLE_JIT=1 $(BIN)/coverage run -m pytest -m "" tests/reference tests/models/test_known_vectors.py
	$(BIN)/coverage report

docs: $(VENV)/.has-test
	$(BIN)/python -m tools.api_reference

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	@found=$$($(PRIVATE_ACCESS) | grep -c SLF001); \
	echo "$$found places outside _kernels/ use another object's private field; the limit is 25."; \
	test $$found -le 25 || $(PRIVATE_ACCESS)

bench: $(VENV)/.has-peers
	$(BIN)/python -m bench.models.speed $(ARGS)

bench-law: $(VENV)/.has-test
	$(BIN)/python -m bench.kernels.complexity $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The release against which the conversions were checked.
$(VENV)/.has-torch: EXTRA_PINS = torch==2.13.0

# One stamp for each extra, so that a target installs only what it needs.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]" $(EXTRA_PINS)
	touch $@

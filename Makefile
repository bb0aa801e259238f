PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test check fix wheel-test

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@

demo: install
	$(BIN)/rulelens demo

test: install
	$(BIN)/pytest

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Runs the demo from the built wheel, outside the checkout, on the environment's dependencies.
wheel-test: install
	set -e; place=$$(mktemp -d); trap 'rm -rf "$$place"' EXIT; \
	$(BIN)/pip install --quiet --no-deps --target "$$place/site" .; \
	cd "$$place"; PYTHONPATH=site "$(CURDIR)/$(BIN)/python" site/bin/rulelens demo >/dev/null; \
	test -s rulelens-demo/report.html

fix: install
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PEERS := .venv/peers

.PHONY: install demo test check fix wheel-test benchmark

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

# Apart from the environment, and without its dependencies, which would replace numpy and torch.
# c50py and scikit-learn come with `install`.
$(PEERS)/dimlpfidex: | $(INSTALLED)
	$(BIN)/pip install --quiet --no-deps --target $(PEERS) dimlpfidex==1.0.1

benchmark: install $(PEERS)/dimlpfidex
	PYTHONPATH=$(PEERS) $(BIN)/python -m benchmarks.peers $(OPTIONS)

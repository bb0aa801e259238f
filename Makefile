PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PEERS := .venv/peers
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

# `install` leaves each module to be compiled when it is first imported. Many images forbid keeping
# the result, and then every process of the tests compiles torch and scikit-learn anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test slow-test check fix docs pictures plain-test benchmark quick-experiments

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile -c constraints.txt -e '.[dev]'
	touch $@

demo: install
	$(BIN)/rulelens demo

# The models are tiny, so two processes with a thread each beat one with two. A file's tests stay
# together, because they share fixtures.
test: install
	$(ONE_THREAD) $(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

slow-test: install
	$(ONE_THREAD) $(BIN)/pytest -m slow

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Strict: a broken link, a page outside the menu or an unknown name in the reference fails it.
docs: install
	$(BIN)/mkdocs build

# Takes the manual's pictures anew. Needs chromium.
pictures: install
	$(BIN)/python -m docs.tools.pictures $(OPTIONS)

# Installs the wheel without extras into a fresh environment, and uses it outside the checkout.
plain-test:
	set -e; place=$$(mktemp -d); trap 'rm -rf "$$place"' EXIT; \
	$(PYTHON) -m venv "$$place/env"; \
	"$$place/env/bin/pip" install --quiet --no-compile .; \
	cd "$$place"; env/bin/python "$(CURDIR)/.ci/plain_install.py"

quick-experiments: install
	$(ONE_THREAD) $(BIN)/python -m experiments --quick >/dev/null

fix: install
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

# Apart from the environment, and without their dependencies, which would replace numpy and torch.
$(PEERS)/.installed: $(wildcard benchmarks/*/requirements.txt) | $(INSTALLED)
	rm -rf $(PEERS)
	$(BIN)/pip install --quiet --no-deps --target $(PEERS) $(addprefix -r ,$^)
	touch $@

# The comparisons take one thread each, so they run two at a time. The others need both cores.
benchmark: $(PEERS)/.installed
	$(MAKE) --jobs 2 --keep-going $(addprefix benchmark-,peers tables rows texts photos slices)
	$(MAKE) --jobs 1 --keep-going benchmark-speed benchmark-scale

benchmark-peers benchmark-speed: OWN = $(if $(NETWORKS),--networks $(NETWORKS))

benchmark-%: $(PEERS)/.installed
	PYTHONPATH=$(PEERS) $(BIN)/python -m benchmarks.$* $(OWN) $(OPTIONS)

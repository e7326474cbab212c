# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
LINT_TREE := .venv/lint
COMPILE := $(BIN)/python -m compileall -q app tasks migrations
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
OUTSIDE_TESTS = tests/search $(shell grep -rl --include='test_*.py' --exclude-dir=search mark.outside tests)

# The URL reaches the shell as a variable, so that its & and $ stay text.
override URL := $(value URL)
export URL

.PHONY: crawl test test-fast test-outside lint check-wheel bench

crawl: .venv/has-longline
	@if [ -n "$$URL" ]; then $(BIN)/longline crawl "$$URL" $(ARGS); else $(BIN)/longline demo $(ARGS); fi
	@echo "To have the longline command in this shell: . $(BIN)/activate"

# The tests start hundreds of processes, and with PYTHONDONTWRITEBYTECODE each would compile the package anew.
test: .venv/has-test
	@$(COMPILE)
	$(BIN)/python -m pytest --quiet --numprocesses 4 --dist loadfile $(ARGS)

# No PostgreSQL, Redis, worker or browser: see tests/conftest.py.
test-fast: .venv/has-test
	$(BIN)/python -m pytest --quiet --fast --numprocesses 2 --dist loadfile $(ARGS)

# The tests that need OpenSearch, pgvector, pywb, Spark or an embedding model. These are downloaded once.
test-outside: .venv/has-outside
	@$(COMPILE)
	$(BIN)/python tests/outside/programs.py
	$(BIN)/python -m pytest --quiet --outside --numprocesses 4 --dist worksteal $(OUTSIDE_TESTS) $(ARGS)

# mypy and import-linter find a package by the name of its folder, so they get a copy laid out as in the wheel.
lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@rm -rf $(LINT_TREE)/longline && mkdir -p $(LINT_TREE)
	@cp -Rp app $(LINT_TREE)/longline && cp -Rp tasks migrations $(LINT_TREE)/longline
	cd $(LINT_TREE) && "$(CURDIR)/$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" longline
	cd $(LINT_TREE) && "$(CURDIR)/$(BIN)/lint-imports" --no-logo "$(CURDIR)/pyproject.toml"

check-wheel: .venv/has-lint .venv/has-test
	.ci/check-wheel

bench: .venv/has-bench
	@$(COMPILE)
	$(BIN)/python benchmarks/throughput.py $(ARGS)

# Debian's Python can make a virtual environment without python3-venv, but then has no pip to put in it.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Longline needs Python 3.11 or newer: set PYTHON")'
	@$(PYTHON) -m venv .venv >/dev/null 2>&1 \
		|| { $(PYTHON) -m venv --without-pip .venv && $(PYTHON) -m pip --python $(BIN)/python install --quiet pip; } \
		|| { echo "$(PYTHON) has neither venv's pip nor its own: install python3-venv" >&2; exit 1; }

.venv/has-longline: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Longline into .venv"
	@$(INSTALL) --editable .
	@touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	@touch $@

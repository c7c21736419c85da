PYTHON ?= python3
VENV ?= .venv
PORT ?= 3000
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# With bytecode, whatever the environment says, or each process that a test starts compiles the package again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n 3 --dist worksteal
DEBIAN_PACKAGES := postgresql-15 postgresql-15-orafce pgbouncer mariadb-server chromium

export DAGSTER_DISABLE_TELEMETRY := 1

.PHONY: run next ui test test-all lint reference bench soak system-packages

# Load what is new in the example shop, and print what changed.
run: $(VENV)/.installed
	@$(BIN)/python -m incremental_assets.example

# Deliver the shop's next batch of files.
next: $(VENV)/.installed
	@$(BIN)/python -m incremental_assets.example next

# Open Dagster, with its sensor on and its history kept in .dagster.
# The warning that is hidden recommends `dg dev`, which is a separate install of the same server.
ui: $(VENV)/.installed .dagster/dagster.yaml
	@echo "Starting Dagster at http://127.0.0.1:$(PORT). Ctrl-C stops it."
	@DAGSTER_HOME="$(CURDIR)/.dagster" PYTHONWARNINGS='ignore:Function `dev_command`' \
		$(BIN)/dagster dev -w workspace.yaml -h 127.0.0.1 -p $(PORT)

# The suite on DuckDB, and its core on PostgreSQL and the stand-ins for Snowflake and Oracle.
test: $(VENV)/.installed-dev system-packages
	$(PYTEST)

# Everything on all four.
test-all: $(VENV)/.installed-dev system-packages
	$(PYTEST) --all

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The files that are made from the models in incremental_assets/declaration.
reference: $(VENV)/.installed
	$(BIN)/incremental-assets schema > pipeline.schema.json
	$(BIN)/python -m tools.settings_reference > docs/settings.md

bench: $(VENV)/.installed-dev .venv-peers/.installed system-packages
	$(BIN)/python -m benchmarks $(ARGS)

soak: $(VENV)/.installed-dev system-packages
	$(BIN)/python -m tests.soak $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV). The first time, this takes a few minutes."
	@$(PIP_INSTALL) -e .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP_INSTALL) --no-compile -e '.[dev]'
	@touch $@ $(VENV)/.installed

.venv-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

.dagster/dagster.yaml:
	@mkdir -p $(@D)
	@printf 'telemetry:\n  enabled: false\nnux:\n  enabled: false\n' > $@

# Where these cannot be installed, the tests that need them are skipped and say so.
system-packages:
	@command -v apt-get > /dev/null || exit 0; \
	missing=$$(for package in $(DEBIAN_PACKAGES); do \
		dpkg-query -W -f '$${Status}' $$package 2> /dev/null | grep -q 'ok installed' || echo $$package; done); \
	[ -n "$$missing" ] || exit 0; \
	if [ "$$(id -u)" = 0 ]; then sudo=; elif sudo -n true 2> /dev/null; then sudo='sudo -n'; \
	else echo "To run every test: sudo apt-get install" $$missing; exit 0; fi; \
	$$sudo apt-get update -qq; \
	for package in $$missing; do \
		echo "Installing $$package"; \
		$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $$package > /dev/null \
			|| echo "Could not install $$package. The tests that need it are skipped."; \
	done

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
# The tests start hundreds of processes, and without bytecode each would compile teamlore again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -q -n auto --maxprocesses 4 \
	--dist loadfile --no-loadscope-reorder

.PHONY: demo up team check test agents chaos fuzz lint constraints

demo: $(INSTALLED)
	@$(BIN)/python demo/run.py

up:
	@$(PYTHON) deploy/env_file.py
	docker compose up --build --detach
	@echo "The admin token and Flower's password are in .env."

team: $(INSTALLED)
	@$(BIN)/python -m deploy.local_team $(ARGS)

check: lint
	$(PYTEST) -m quick $(ARGS)

test: $(INSTALLED)
	$(PYTEST) $(ARGS)

# AGENTS="claude_code codex" chooses some. AGENTS_FOLDER is where npm installs their programs.
agents: $(INSTALLED)
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m tests.agents -q -n auto --maxprocesses 4 $(ARGS)

chaos: $(INSTALLED)
	CHAOS_ROUNDS=6 CHAOS_LIGHT_REPEATS=25 $(BIN)/python -m pytest -q -s tests/jobs/test_chaos.py

# FUZZ_SECONDS is the processor time for each of the 15 properties.
FUZZ_SECONDS ?= 10
fuzz: $(INSTALLED)
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(BIN)/python -m pytest -q tests/fuzz $(ARGS)
	$(BIN)/python -m tests.fuzz.patterns

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pin what is installed now, after upgrading or adding a dependency.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable > deploy/constraints.txt

$(INSTALLED): pyproject.toml deploy/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "teamlore needs Python 3.11 or newer: make PYTHON=python3.11")'
	@echo "Installing into $(VENV). The first time takes a minute or two."
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install -q -c deploy/constraints.txt -e '.[dev]'
	@touch $@

PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# pip compiles on one core, and not the project itself. Some packages ship files that are not Python 3.
COMPILE := $(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests/' .venv/lib core || true

.PHONY: run install test lint pytest browser system

run: .venv/app-installed
	$(BIN)/surgiskill demo $(if $(PORT),--port $(PORT))

install: .venv/all-installed

# pip, apt and mypy each use one core.
test:
	$(MAKE) --jobs=2 system lint pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: install browser
	$(BIN)/pytest --numprocesses 2 --dist worksteal

# The page tests use the Chromium on PATH. Without one, Debian's or Playwright's is installed.
browser: system install
	@command -v chromium >/dev/null || $(BIN)/playwright install chromium

# strace lets a test see the server's connections; that test is skipped without it.
system:
	@{ command -v chromium && command -v strace; } >/dev/null || [ "$$(id -u)" != 0 ] \
	|| { apt-get update -qq && apt-get install -y -qq chromium strace; } || true

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/app-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable .
	$(COMPILE)
	touch $@

.venv/all-installed: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --requirement requirements.txt
	$(COMPILE)
	touch $@ .venv/app-installed

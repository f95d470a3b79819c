PYTHON ?= python3
BIN := .venv/bin
# pip compiles on one core, and not the project itself. Some packages ship files that are not Python 3.
COMPILE := $(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests/' .venv/lib core || true

.PHONY: run install test browser

run: .venv/app-installed
	$(BIN)/surgiskill demo $(if $(PORT),--port $(PORT))

install: .venv/all-installed

test: install browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist worksteal

# The page tests use the Chromium on PATH. Without one, Debian's or Playwright's is installed.
# strace lets a test see the server's connections; that test is skipped without it.
browser: install
	@command -v chromium >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq chromium; } \
	|| $(BIN)/playwright install chromium
	@command -v strace >/dev/null || [ "$$(id -u)" != 0 ] \
	|| { apt-get update -qq && apt-get install -y -qq strace; }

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

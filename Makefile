PYTHON ?= python3
BIN := .venv/bin
# In a container everyone is root, which Jupyter refuses unless told.
AS_ROOT := $(if $(filter 0,$(shell id -u)),--allow-root)
FRONT_END := $(wildcard $(addprefix labextension/,*.json *.mjs src/*.ts src/*/*.ts style/* schema/*))

# Else every kernel and engine that starts compiles all that it imports.
unexport PYTHONDONTWRITEBYTECODE

run: .venv/.run  ## Open JupyterLab on the quickstart notebook
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/diploid lab notebooks/quickstart.ipynb $(AS_ROOT) $(ARGS)

test: .venv/.dev  ## Run the tests
	$(BIN)/pytest -q -n auto --maxprocesses 4 $(ARGS)

lint: .venv/.dev labextension/node_modules/.bin/tsc  ## Check style and types
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	npm run --silent lint --prefix labextension

interop: .venv/.dev tests/interop/node_modules  ## Test against real agents (needs Node 22 or newer)
	$(BIN)/pytest -q -m interop tests/interop $(ARGS)

bench: .venv/.dev  ## Measure speed beside the peers
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/uv:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "diploid-kernel needs Python 3.11 or newer")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/.run: pyproject.toml $(FRONT_END) | $(BIN)/uv
	$(BIN)/uv pip install --python .venv --reinstall-package diploid-kernel --editable '.[lab,local]' --group examples
	touch $@

.venv/.dev: .venv/.run
	$(BIN)/uv pip install --python .venv --group dev
	touch $@

labextension/node_modules/.bin/tsc: labextension/package-lock.json
	npm ci --prefix labextension
	touch $@

tests/interop/node_modules: tests/interop/package.json
	npm install --ignore-scripts --no-audit --no-fund --prefix tests/interop
	touch $@

.PHONY: run test lint interop bench

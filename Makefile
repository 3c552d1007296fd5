PYTHON ?= python3
IMAGE ?= upgrade-gate:0.1.0
AUTO_UPGRADE_IMAGE ?= upgrade-gate-helm:0.1.0
BUILDER ?= docker
BIN := .venv/bin

.PHONY: demo test lint soak bench image auto-upgrade-image lock

demo: .venv/runtime
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo.sh

# Scenarios spend most of their time waiting for pods, so there are more workers than cores.
test: .venv/dev
	$(BIN)/pytest -n 6 --dist worksteal $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/dev
	$(BIN)/python -m tests.model.histories 100000

bench: .venv/dev
	$(BIN)/python -m benchmarks.run $(ARGS)

image:
	$(BUILDER) build -t $(IMAGE) .

auto-upgrade-image:
	$(BUILDER) build -t $(AUTO_UPGRADE_IMAGE) --target auto-upgrade .

# Needs uv. The files hold versions only, so they work with any index.
LOCK := uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --extra cel
lock:
	$(LOCK) -o requirements/runtime.txt
	$(LOCK) --group dev -c requirements/runtime.txt -o requirements/dev.txt

.venv/runtime: pyproject.toml requirements/runtime.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Set PYTHON.")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c requirements/runtime.txt -e .
	@touch $@

.venv/dev: .venv/runtime requirements/dev.txt
	$(BIN)/pip install -q -r requirements/dev.txt
	@touch $@

PYTHON ?= python3
OUT ?= runs/demo
BIN := .venv/bin

.PHONY: install run test lint surrogate

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

run: install
	$(BIN)/hemosim run samples=8000 surrogate.epochs=40 surrogate.batch=128 out=$(OUT)

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rebuilds the model that ships with the package.
surrogate: install
	$(BIN)/hemosim run out=runs/shipped
	cp $(addprefix runs/shipped/surrogate/,model.json model.safetensors metrics.json) surrogate/shipped/

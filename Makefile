PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test manual pictures bench

demo: .venv/installed
	$(BIN)/populax solve examples/commute.py:Commute --progress

test: manual
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

manual: .venv/installed
	$(BIN)/mkdocs build --strict

pictures: .venv/installed
	$(BIN)/python docs/pictures/draw.py $(NAMES)

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ONLY)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

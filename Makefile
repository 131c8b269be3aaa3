PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
HELM ?= helm

.PHONY: demo test lint

demo: $(VENV)/.product
	$(BIN)/calmon demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.development: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.PHONY: deploy-files image image-pins image-test

deploy-files: $(VENV)/.development
	$(BIN)/python -m deploy.generate
	$(HELM) template calmon deploy/helm/calmon > deploy/kubernetes/calmon.yaml

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
HELM ?= helm
CONTAINER ?= docker
UV ?= uv
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)

.PHONY: demo test lint

demo: $(VENV)/.product
	$(BIN)/calmon demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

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

image:
	$(CONTAINER) build --file deploy/image/Containerfile --tag calmon:$(VERSION) $(IMAGE_FLAGS) .

# Needs root, podman, runc and debootstrap, and no image registry.
image-test: $(VENV)/.development
	CI=true $(BIN)/pytest --capture=no --timeout=1800 tests/deploy/image_check.py

PIN = $(UV) pip compile --quiet --python-version 3.11 --python-platform linux --no-header --no-annotate
image-pins:
	$(PIN) --extra avro --extra msk --extra protobuf pyproject.toml --output-file deploy/image/requirements.txt
	$(PIN) deploy/image/build-requirements.in --output-file deploy/image/build-requirements.txt

.PHONY: bench

# BENCH names scenarios and options: make bench BENCH="inputs --round zstd"
BENCH ?= headline peers
bench: $(VENV)/.development
	$(BIN)/python -m benchmarks.throughput $(BENCH)

.PHONY: soak

# A long run, with some 10 GB of temporary files. The disk faults need root.
soak: $(VENV)/.development
	$(BIN)/python -m benchmarks.soak faults
	$(BIN)/python -m benchmarks.soak year
	$(BIN)/python -m benchmarks.soak size

# Each target sets up the virtual environment that it needs. PYTHON must be 3.11 or newer.
PYTHON ?= python3

# The pins in requirements/ that match the NVIDIA driver, if there is one that CuPy supports.
CUDA_MAJOR := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]* Version *: *\([0-9]*\).*/\1/p' | head -1)
GPU_PINS := $(if $(filter 12,$(CUDA_MAJOR)),cuda12,$(if $(filter-out 9 10 11,$(CUDA_MAJOR)),cuda13))

# The emulator needs x86-64 Linux and the CuPy for CUDA 13, which cannot sit beside the one for 12.
TEST_PINS := $(GPU_PINS)
ifeq ($(shell uname -sm)$(filter cuda12,$(GPU_PINS)),Linux x86_64)
TEST_PINS := emulator
endif

PINS := $(wildcard requirements/*.txt)
PYTEST := -m pytest -n auto --maxprocesses 8 --dist worksteal

.PHONY: simd demo notebooks notebook-outputs hero test test-peers test-large agreement api lint bench kernels
.NOTPARALLEL:
.SECONDARY:

simd: .venv/installed-simd
	@.venv/bin/python simd_src/build.py

# The shell reads IMAGE from the environment, so any file name survives.
override IMAGE := $(value IMAGE)
export IMAGE
demo: $(addprefix .venv/installed-,demo $(GPU_PINS))
	@.venv/bin/python -m examples.demo $${IMAGE:+-- "$$IMAGE"}

# LAB holds options for JupyterLab. Its root is the checkout, so that links to docs/ work.
notebooks: $(addprefix .venv-peers/installed-,notebooks $(GPU_PINS))
	PYTHONPATH="$$PWD" .venv-peers/bin/jupyter-lab --LabApp.default_url=/lab/tree/notebooks $(LAB)

notebook-outputs: $(addprefix .venv-peers/installed-,notebooks $(GPU_PINS))
	.venv-peers/bin/python -m tests.peers.jupyter

hero: .venv-peers/installed-peers
	.venv-peers/bin/python -m examples.hero

test: simd $(addprefix .venv/installed-,test $(TEST_PINS))
	.venv/bin/python $(PYTEST)

test-peers: $(addprefix .venv-peers/installed-,notebooks pillow-12 $(TEST_PINS))
	.venv-peers/bin/python $(PYTEST) tests/peers docs/libraries.md docs/migrating.md

test-large: .venv/installed-test
	.venv/bin/python -m pytest tests/large

agreement: $(addprefix .venv-peers/installed-,peers pillow-12)
	.venv-peers/bin/python -m tests.agreement

api: .venv/installed-test
	.venv/bin/python -m tests.manual.api_page

lint: .venv/installed-lint
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

bench: $(addprefix .venv-peers/installed-,peers $(GPU_PINS))
	.venv-peers/bin/python -m benchmarks

kernels: $(addprefix .venv/installed-,test emulator)
	.venv/bin/python -m benchmarks.kernels

%/bin/pip:
	$(PYTHON) -m venv $*

INSTALL = $(@D)/bin/python -m pip install -q --disable-pip-version-check -r requirements/$*.txt && touch $@

# A second release of Pillow needs a folder of its own.
.venv-peers/installed-pillow-12: export PIP_TARGET := .venv-peers/pillow-12
.venv-peers/installed-pillow-12: export PIP_UPGRADE := 1

.venv/installed-%: $(PINS) | .venv/bin/pip
	$(INSTALL)

.venv-peers/installed-%: $(PINS) | .venv-peers/bin/pip
	$(INSTALL)

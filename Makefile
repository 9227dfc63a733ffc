# Each target sets up the virtual environment that it needs. PYTHON must be 3.11 or newer.
PYTHON ?= python3

# The pins in requirements/ that match the NVIDIA driver, if there is one that CuPy supports.
CUDA_MAJOR := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]* Version *: *\([0-9]*\).*/\1/p' | head -1)
# NVRTC 13 compiles for no card below compute capability 7.5, whatever the driver.
OLD_CARDS := $(filter 5.% 6.% 7.0 7.2,$(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null))
GPU_PINS := $(if $(filter-out 9 10 11,$(CUDA_MAJOR)),$(if $(filter 12,$(CUDA_MAJOR))$(OLD_CARDS),cuda12,cuda13))

# The emulator needs x86-64 Linux and the CuPy for CUDA 13, which cannot sit beside the one for 12.
TEST_PINS := $(GPU_PINS)
ifeq ($(shell uname -sm)$(filter cuda12,$(GPU_PINS)),Linux x86_64)
TEST_PINS := emulator
endif

# CuPy loads the newest NVRTC that it finds, so nothing may bring 13 to where 12 is needed.
ifeq ($(GPU_PINS),cuda12)
EMULATOR_VENV := .venv-emulator
TORCH_FOR_DRIVER := .venv-peers/installed-torch-cuda12
else
EMULATOR_VENV := .venv
endif

PINS := $(wildcard requirements/*.txt)
PYTEST := -m pytest -n auto --maxprocesses 8 --dist worksteal

# The tests that reach the SIMD kernels: their own, and every other on that backend.
SIMD_TESTS := tests -k "simd and not test_library" -m "not thorough"
WHEELS := linux-x86_64 linux-aarch64 darwin-arm64 windows-amd64
BUILD := .venv/bin/python simd_src/build.py
QEMU ?= qemu-aarch64 -L /usr/aarch64-linux-gnu

.PHONY: simd wheels demo notebooks notebook-outputs hero agreement api processors lint bench gpu kernels
.PHONY: detector-outputs test-torchvision
.PHONY: test test-cuda test-peers test-large test-baseline test-sanitized test-neon test-install
.NOTPARALLEL:
.SECONDARY:

simd: .venv/installed-simd
	@$(BUILD)

# setuptools would pack whatever an earlier build left in its folder.
wheels: .venv/installed-test
	rm -rf build/lib.*
	for name in $(WHEELS); do \
		CUOPS_PLATFORM=$$name .venv/bin/python -m build --wheel --no-isolation --quiet || exit; \
	done

# The shell reads IMAGE from the environment, so any file name survives.
override IMAGE := $(value IMAGE)
export IMAGE
demo: simd $(addprefix .venv/installed-,demo $(GPU_PINS))
	@.venv/bin/python -m examples.demo $${IMAGE:+-- "$$IMAGE"}

# LAB holds options for JupyterLab. Its root is the checkout, so that links to docs/ work.
notebooks: simd $(addprefix .venv-peers/installed-,notebooks $(GPU_PINS))
	PYTHONPATH="$$PWD" .venv-peers/bin/jupyter-lab --LabApp.default_url=/lab/tree/notebooks $(LAB)

notebook-outputs: simd $(addprefix .venv-peers/installed-,notebooks $(GPU_PINS))
	.venv-peers/bin/python -m tools.notebook_outputs

detector-outputs: simd .venv-torchvision/installed-torchvision
	.venv-torchvision/bin/python -m tools.notebook_outputs notebooks/6-a-real-detector.ipynb

hero: simd .venv-peers/installed-peers
	.venv-peers/bin/python -m examples.hero

test: simd $(addprefix .venv/installed-,test $(TEST_PINS))
	.venv/bin/python $(PYTEST) -m "not thorough"

test-cuda: simd $(addprefix .venv/installed-,test $(TEST_PINS))
	.venv/bin/python $(PYTEST) -m thorough

test-peers: simd $(addprefix .venv-peers/installed-,notebooks pillow-12 nnunet $(TEST_PINS))
	.venv-peers/bin/python $(PYTEST) tests/peers docs/libraries.md docs/migrating.md docs/processors.md docs/scans.md

# That environment has no CuPy.
test-torchvision: simd .venv-torchvision/installed-torchvision
	.venv-torchvision/bin/python -m pytest tests/torchvision
	.venv-torchvision/bin/python -m pytest tests/peers/test_migrating.py -k "torchvision and (numpy or simd)"

test-large: simd .venv/installed-test
	.venv/bin/python -m pytest tests/large

# These three need x86-64 Linux with AVX2.
test-baseline: simd .venv/installed-test
	CUOPS_SIMD=baseline .venv/bin/python $(PYTEST) $(SIMD_TESTS)

# Pytest must not capture the sanitizer's message, since it ends the process.
test-sanitized: export CUOPS_SIMD := $(CURDIR)/build/simd/sanitized/avx2.so
test-sanitized: simd .venv/installed-test
	$(BUILD) avx2 --sanitize --output build/simd/sanitized
	.venv/bin/python -m pytest tests/kernels/simd/test_planted_faults.py -k sanitizer
	.venv/bin/python $(PYTEST) --capture=sys $(SIMD_TESTS)

test-neon: export CUOPS_SIMD := avx2
test-neon: export CUOPS_REPLAY := $(QEMU) build/simd/replay build/simd/linux-aarch64/neon.so
test-neon: simd .venv/installed-test
	$(BUILD) --platform linux-aarch64
	.venv/bin/python -m ziglang cc -target aarch64-linux-gnu -std=c++20 -O2 -fno-exceptions \
		-Wall -Wextra -Werror tests/kernels/simd/replay.cpp -ldl -o build/simd/replay
	.venv/bin/python -m pytest tests/kernels/simd/test_planted_faults.py -k replay
	.venv/bin/python $(PYTEST) tests/kernels/simd -k "not test_library"

test-install: .venv/installed-test
	.venv/bin/python -m pytest tests/test_install.py

agreement: simd $(addprefix .venv-peers/installed-,peers pillow-12)
	.venv-peers/bin/python -m tools.agreement

api: .venv/installed-test
	.venv/bin/python -m tools.api_page

processors: simd .venv-peers/installed-peers
	.venv-peers/bin/python -m tools.processors

lint: .venv/installed-lint
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache --no-logo
	.venv/bin/clang-format --dry-run --Werror simd_src/*.cpp simd_src/*.h tests/kernels/simd/*.cpp
	$(BUILD) --check

bench: simd $(addprefix .venv-peers/installed-,peers nnunet $(GPU_PINS))
	.venv-peers/bin/python -m benchmarks
	.venv-peers/bin/python -m benchmarks.scans

# FOLDER takes the results, and STAGES may name some of them.
FOLDER ?= build/gpu
gpu: simd $(addprefix .venv-peers/installed-,peers pillow-12 $(TEST_PINS))
	.venv-peers/bin/python -m tools.gpu "$(FOLDER)" $(STAGES)

kernels: $(addprefix $(EMULATOR_VENV)/installed-,test emulator)
	$(EMULATOR_VENV)/bin/python -m benchmarks.kernels

%/bin/pip:
	$(PYTHON) -m venv $*

INSTALL = $(@D)/bin/python -m pip install -q --disable-pip-version-check --no-compile -r requirements/$*.txt && touch $@

# A second release of Pillow needs a folder of its own.
.venv-peers/installed-pillow-12: export PIP_TARGET := .venv-peers/pillow-12
.venv-peers/installed-pillow-12: export PIP_UPGRADE := 1

# Only nnU-Net's resampling and tiling are called. The rest of it would bring torch for CUDA.
.venv-peers/installed-nnunet: export PIP_NO_DEPS := 1

.venv-peers/installed-torch-cuda12: INSTALL += $(if $(TORCH_INDEX),,$(error This card needs torch \
	for CUDA 12.6: set TORCH_INDEX to the index URL that PyTorch's install page gives for it))
.venv-peers/installed-peers .venv-peers/installed-notebooks: | $(TORCH_FOR_DRIVER)

.venv-emulator/installed-%: $(PINS) | .venv-emulator/bin/pip
	$(INSTALL)

.venv/installed-%: $(PINS) | .venv/bin/pip
	$(INSTALL)

.venv-peers/installed-%: $(PINS) | .venv-peers/bin/pip
	$(INSTALL)

.venv-torchvision/installed-%: $(PINS) | .venv-torchvision/bin/pip
	$(INSTALL)

PYTHON ?= python3
VENV ?= .venv
FUZZ_SECONDS ?= 600
TABULAR := xgboost-cpu==3.2.* lightgbm==4.7.* catboost==1.2.* scikit-learn==1.9.* skops pandas lz4
PEERS ?= ai-edge-litert coremltools deepbom executorch huggingface_hub onnx-doctor onnx-tool onnxruntime openvino \
	safetensors tensorflow-cpu==2.21.* torch==2.13.* transformers $(TABULAR)
FRAMEWORKS ?= tensorflow-cpu==2.21.* torch==2.13.0 executorch==1.5.* coremltools==9.* openvino==2026.* \
	transformers==5.* sentencepiece $(TABULAR) skl2onnx onnxmltools mlflow-skinny
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test test-slow test-frameworks test-lowest lint generated benchmark fuzz

$(VENV)/installed: pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py

test: $(VENV)/installed
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal -m "not slow"

test-slow: $(VENV)/installed
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal -m slow

# In an environment of its own: the TensorFlow driver, and our tables against the frameworks' own. A skip is a failure.
.venv-frameworks/installed: pyproject.toml setup.py Makefile
	$(PYTHON) -m venv .venv-frameworks
	.venv-frameworks/bin/python -m pip install --quiet --editable . $(FRAMEWORKS) \
		ai-edge-litert cmarkgfm grimp hypothesis onnxruntime pytest pytest-xdist
	.venv-frameworks/bin/python -m pip install --quiet --no-deps trl  # Only its chat templates are read.
	touch $@

test-frameworks: .venv-frameworks/installed
	.venv-frameworks/bin/python -m pytest --numprocesses auto -m frameworks --no-skips

# The plain install, as the hook has it.
.venv-plain/installed: pyproject.toml setup.py
	$(PYTHON) -m venv .venv-plain
	.venv-plain/bin/python -m pip install --quiet --editable .
	touch $@

# In an environment of its own, with the oldest dependencies that pyproject.toml allows. Use PYTHON=python3.10.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	.venv-lowest/bin/python -m pip install --quiet --editable . $$($(PYTHON) scripts/lowest_versions.py) \
		cmarkgfm grimp hypothesis pytest pytest-xdist
	.venv-lowest/bin/python -m pytest --numprocesses auto -m "not slow"

lint: $(VENV)/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

generated: $(VENV)/installed
	$(BIN)/python scripts/compile_protos.py
	$(BIN)/python scripts/write_generated.py

# In an environment of its own, with modelgate installed as a user has it, and the peers. TOPICS chooses some.
benchmark:
	$(PYTHON) -m venv .venv-benchmark
	.venv-benchmark/bin/python -m pip install --quiet . aiohttp fsspec $(PEERS)
	.venv-benchmark/bin/python -m benchmarks $(TOPICS)

fuzz: $(VENV)/installed
	$(BIN)/python -m pip install --quiet atheris
	$(BIN)/python -m tests.end_to_end.damage.fuzz --seconds $(FUZZ_SECONDS) $(PARSERS)

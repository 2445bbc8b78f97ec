PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench

demo: .venv/installed
	$(BIN)/metalchat-ref solve docs/examples/capitals.yaml --dataset docs/examples/capitals.csv

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

# For example: make bench ARGS="--llama-cpp ../llama.cpp/build/bin --model NAME --kernel matmul=mine.py:matmul"
bench: .venv/installed-test .venv/installed-peers
	$(BIN)/python -m bench.peers $(ARGS)
	$(BIN)/pytest bench

# pip comes last, so a half-made .venv is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON=")'
	$(PYTHON) -m venv --clear .venv

.venv/installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

PYTHON ?= python3
BIN := .venv/bin
PRESET ?= laptop
SUITES ?= nli-ood sentiment-ood sst2-ood
SEEDS ?= 0
PRECISION ?= fp32
OUT ?= leaderboard

.PHONY: install demo test lint leaderboard bench

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/robench run

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

leaderboard: install
	for suite in $(SUITES); do \
		$(BIN)/robench run --suite $$suite --preset $(PRESET) --seeds $(SEEDS) --precision $(PRECISION) \
			--out $(OUT) --only-missing || exit; \
	done

# The peers of the benchmark. TextAttack needs an older transformers, and ONNX Runtime has no build for Python 3.15.
.venv-textattack/installed: benchmarks/peer-requirements.txt | install
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python 3.14 .venv-textattack
	$(BIN)/uv pip install --quiet --python .venv-textattack/bin/python -r $<
	touch $@

bench: install .venv-textattack/installed
	$(BIN)/python benchmarks/speed.py $(BENCH)

PYTHON ?= python3
# The version that the figures in docs/ were measured with. An install without make takes any from 2.6 on.
TORCH ?= torch==2.13.0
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
	$(BIN)/pip install --quiet '$(TORCH)'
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

# The peers of the benchmark. TextAttack needs an older transformers, and pip takes too long to resolve it.
.venv-textattack/installed: benchmarks/peer-requirements.txt
	$(PYTHON) -m venv .venv-textattack
	.venv-textattack/bin/pip install --quiet --no-compile '$(TORCH)' uv
	.venv-textattack/bin/uv pip install --quiet --python .venv-textattack/bin/python -r $<
	touch $@

bench: install .venv-textattack/installed
	$(BIN)/python benchmarks/speed.py $(BENCH)

PYTHON ?= $(shell tools/find_python.sh $$(cat .python-version))
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-bounds lint docs wheel-check bench FORCE

demo: $(VENV)/.installed
	$(BIN)/sparsefeat featurize corpora/sample -o build/sample.npz --min-count 2 --select 500 --tfidf --normalize
	$(BIN)/sparsefeat demo --output build/demo

test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile

# Numba checks no bounds unless asked, so the tests run once more with checks on,
# except the slow end-to-end ones.
test-bounds: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 NUMBA_BOUNDSCHECK=1 SPARSEFEAT_CORPORA= $(BIN)/pytest -q -n auto --dist loadfile \
		--ignore-glob='tests/test_*.py' $(addprefix --ignore=tests/,cli recipes release report shards workflows)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The API pages are generated anew, so that none remains of a removed export.
docs: $(VENV)/.installed-dev
	rm -rf docs/reference/api build/docs
	$(BIN)/sphinx-build -q -W -j auto -c docs . build/docs
	cp build/docs/README.html build/docs/index.html

wheel-check: $(VENV)/.installed-dev
	$(BIN)/python tools/check_wheel.py

bench: $(VENV)/.installed-dev
	$(BIN)/pip install -q --no-compile -e ".[bench]"
	$(BIN)/python benchmarks/run.py

# Recreates a virtual environment that another Python version created.
$(VENV)/.created: FORCE
	@python="$(PYTHON)"; [ -n "$$python" ] || exit 1; \
	if [ ! -f $@ ] || [ "$$($(BIN)/python -V 2>&1)" != "$$("$$python" -V)" ]; then \
		"$$python" -m venv $(if $(wildcard $(VENV)/pyvenv.cfg),--clear) $(VENV) && touch $@; \
	fi

$(VENV)/.installed: pyproject.toml $(VENV)/.created
	$(BIN)/pip install -q --no-compile -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml templates/pyproject.toml $(VENV)/.created
	$(BIN)/pip install -q --no-compile -e ".[dev]" -e templates
	touch $@

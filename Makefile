PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: bench bench-all bench-compare bench-docs bench-small
.PHONY: install demo test lint docs sanitize platforms

# An editable install: importing the package rebuilds whatever has changed.
install: .venv/installed

.venv/installed: pyproject.toml
	test -x "$(BIN)/python" || $(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet "pip>=25.1"
	"$(BIN)/python" -m pip install --quiet --group build
	"$(BIN)/python" -m pip install --quiet --no-build-isolation --editable ".[plot]"
	touch $@

.venv/group-%: .venv/installed
	"$(BIN)/python" -m pip install --quiet --group $*
	touch $@

demo: install
	"$(BIN)/fastica-ext" demo -o demo --force

test: .venv/group-test
	"$(BIN)/python" -m pytest -n 2

lint: .venv/group-lint .venv/group-test
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

# BLAS picks its own kernels, as it does for users. Each run is saved in .benchmarks.
BENCH := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE "$(BIN)/python" -m pytest bench \
	-W ignore::fastica_ext.IcaWarning --benchmark-columns=min,median,rounds $(ARGS)

bench: .venv/group-test .venv/group-bench
	$(BENCH) -m "not more" --benchmark-autosave

bench-all: .venv/group-test .venv/group-bench
	$(BENCH)

# Fails on, and lists, what is a tenth slower than in the last saved run (or in BASE=0001).
bench-compare: .venv/group-test .venv/group-bench
	$(BENCH) -m "not more" --benchmark-compare$(if $(BASE),=$(BASE)) --benchmark-compare-fail=min:10%

bench-docs: .venv/group-test
	"$(BIN)/python" bench/report.py

bench-small: .venv/group-test
	FASTICA_BENCH_SMALL=1 "$(BIN)/python" -m pytest bench -n 2 --benchmark-disable -W ignore::fastica_ext.IcaWarning

docs: .venv/group-docs
	"$(BIN)/python" -m sphinx --fail-on-warning --fresh-env --quiet docs site

# Builds a wheel for each platform and runs what Linux can; see CONTRIBUTING.md.
platforms:
	tools/check.sh

# The kernel tests under AddressSanitizer and UBSan (GCC on Linux), in a build of their own.
# -S keeps the editable install from taking its place.
sanitize: .venv/group-test
	rm -rf build/sanitized
	"$(BIN)/python" -m pip install --quiet --no-build-isolation --no-deps --target build/sanitized . \
		-Cbuild-dir=build/sanitizing -Csetup-args=-Db_sanitize=address,undefined \
		-Csetup-args=-Db_lundef=false -Csetup-args=-Dc_args="-O1 -g1" -Csetup-args=-Dcpp_args="-O1 -g1"
	cd build/sanitized && \
		PYTHONPATH="$$("$(BIN)/python" -c 'import sys; print(*sys.path, sep=":")')" \
		LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
		PYTHONMALLOC=malloc "$(BIN)/python" -S -m pytest -q -s -m kernels \
		$$(grep -rl --include='*.py' 'mark\.kernels' ../../tests)

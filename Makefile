PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: install demo test lint sanitize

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
	"$(BIN)/python" -m pytest

lint: .venv/group-lint .venv/group-test
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

# The kernel tests under AddressSanitizer and UBSan (GCC on Linux), in a build of their own.
sanitize: .venv/group-test
	rm -rf build/sanitized
	"$(BIN)/python" -m pip install --quiet --no-build-isolation --no-deps --target build/sanitized . \
		-Csetup-args=-Db_sanitize=address,undefined -Csetup-args=-Db_lundef=false
	cd build/sanitized && \
		LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=halt_on_error=1 PYTHONMALLOC=malloc \
		PYTHONPATH="$$("$(BIN)/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')" \
		"$(BIN)/python" -S -m pytest -s -m kernels ../../tests

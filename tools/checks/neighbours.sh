#!/usr/bin/env bash
# The Linux wheel beside scikit-learn and PyTorch, which bundle OpenMP runtimes of their own.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/../common.sh"

cached neighbours environment "$CACHE/neighbours" python3 \
    "${DEPENDENCIES[@]}" "${TEST_PACKAGES[@]}" scikit-learn torch==2.13.0
manylinux_wheel
python -m zipfile --extract "$WHEEL" site

PYTHONPATH=$SCRATCH/site "$CACHE/neighbours/bin/python" -m pytest -q -p no:cacheprovider \
    "$ROOT/tests/test_neighbours.py" | tee results.txt
grep '^4 passed in' results.txt
VERDICT="threaded fits before and after scikit-learn's and PyTorch's, in either import order"

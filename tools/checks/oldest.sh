#!/usr/bin/env bash
# All tests on the Linux wheel, with the oldest dependencies declared and those of every extra.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/../common.sh"

mapfile -t EXTRAS < <(declared project optional-dependencies)
for extra in "${EXTRAS[@]}"; do
    mapfile -t -O "${#DEPENDENCIES[@]}" DEPENDENCIES \
        < <(declared project optional-dependencies "$extra")
done
OLDEST=("${DEPENDENCIES[@]/>=/==}")
# What only the tests use has no oldest version. Tests that need still other packages skip.
TEST_PACKAGES+=(pytest-xdist pandas h5py hdf5storage python-picard scikit-image statsmodels)

manylinux_wheel
environment env python3 --only-binary :all: "$WHEEL" "${OLDEST[@]}" "${TEST_PACKAGES[@]}"
env/bin/python -m pytest -q -p no:cacheprovider --numprocesses auto "$ROOT/tests"
runs_demo env/bin/python
VERDICT="all tests and the demo with ${OLDEST[*]}"

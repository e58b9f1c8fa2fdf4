#!/usr/bin/env bash
# The Linux wheel with the oldest dependencies declared.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/../common.sh"

manylinux_wheel
environment env python3 "$WHEEL" "${DEPENDENCIES[@]/>=/==}" "${TEST_PACKAGES[@]}"
passes_tests env/bin/python
runs_demo env/bin/python
VERDICT="tests and demo with ${DEPENDENCIES[*]/>=/==}"

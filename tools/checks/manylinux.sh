#!/usr/bin/env bash
# The repaired Linux wheel, in a new environment of each Python.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/../common.sh"

manylinux_wheel
abi3audit --strict "$WHEEL"
twine check --strict "$WHEEL"
python -m zipfile --list "$WHEEL" | grep 'fastica_ext.libs/libgomp'

versions=(3.11 3.12 3.13 3.14)
for version in "${versions[@]}"; do
    conda_packages "python$version" linux-64 "python=$version"
    environment env "$CACHE/python$version/bin/python" "$WHEEL" "${TEST_PACKAGES[@]}"
    reports '\(OpenMP\)' env/bin/python
    passes_tests env/bin/python
    env/bin/fastica-ext demo -o "demo$version"
done
VERDICT="$(basename "$WHEEL"): tests and demo on Python ${versions[*]}"

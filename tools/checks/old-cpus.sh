#!/usr/bin/env bash
# The Linux wheel on emulated CPUs without AVX-512 and without AVX. Needs qemu-user.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/../common.sh"

manylinux_wheel
environment env python3 "$WHEEL" "${TEST_PACKAGES[@]}"
passes_tests env/bin/python  # leaves bytecode, which is slow to make under emulation

# QEMU 7.2 runs NumPy's own AVX2 argsort wrongly, so NumPy does without AVX2. Our kernels keep it.
export NPY_DISABLE_CPU_FEATURES=X86_V3

for pair in Haswell:avx2 Nehalem:baseline; do
    python=(qemu-x86_64 -cpu "${pair%:*}" env/bin/python)
    reports "instruction set +${pair#*:} " "${python[@]}"
    PYTEST_ADDOPTS="-k ${pair#*:}" passes_tests "${python[@]}"
    runs_demo "${python[@]}"
done
VERDICT="under QEMU, Haswell takes avx2 and Nehalem baseline: kernel tests and demo"

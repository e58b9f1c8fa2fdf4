#!/usr/bin/env bash
# The Linux Arm wheel, cross-compiled and emulated. Needs g++-aarch64-linux-gnu and qemu-user.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/../common.sh"

conda_packages aarch64 linux-aarch64 python=3.11
pip_packages aarch64-packages manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    "${DEPENDENCIES[@]}" "${TEST_PACKAGES[@]}"

description=$(describe_python linux-aarch64 "$CACHE/aarch64/include/python3.11" .abi3.so \
    '"link_extensions": false')
cross_wheel linux-aarch64 -Dpython.build_config="$description" <<EOF
[binaries]
c = 'aarch64-linux-gnu-gcc'
cpp = 'aarch64-linux-gnu-g++'
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
EOF
python -m zipfile --extract "$WHEEL" site

libraries=$(dirname "$(aarch64-linux-gnu-gcc -print-file-name=libc.so.6)")
python=(
    qemu-aarch64 -cpu cortex-a72 -L "$libraries/.."
    -E PYTHONPATH="$SCRATCH/site:$CACHE/aarch64-packages" "$CACHE/aarch64/bin/python3.11"
)
reports '\(OpenMP\)' "${python[@]}"
grep -E 'instruction set +neon ' info.txt
passes_tests "${python[@]}"
runs_demo "${python[@]}"
VERDICT="$(basename "$WHEEL"): tests and demo under QEMU, with NEON"

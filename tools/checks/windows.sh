#!/usr/bin/env bash
# The Windows wheel from MinGW, under Wine. Needs g++-mingw-w64-x86-64-posix and wine.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/../common.sh"

conda_packages windows win-64 python=3.11
# pip reads environment markers for this machine, so colorama has to be named.
pip_packages windows-packages win_amd64 "${DEPENDENCIES[@]}" "${TEST_PACKAGES[@]}" colorama

# Meson spells the last key with a hyphen, where the PEP has an underscore.
description=$(describe_python win-amd64 "$CACHE/windows/include" .pyd "\"link_extensions\": true,
    \"dynamic\": \"$CACHE/windows/python311.dll\",
    \"dynamic-stableabi\": \"$CACHE/windows/python3.dll\"")
mingw=x86_64-w64-mingw32
cross_wheel win-amd64 -Dpython.build_config="$description" <<EOF
[binaries]
c = '$mingw-gcc-posix'
cpp = '$mingw-g++-posix'
ar = '$mingw-ar'
strip = '$mingw-strip'
[host_machine]
system = 'windows'
cpu_family = 'x86_64'
cpu = 'x86_64'
endian = 'little'
EOF
folder_of() { dirname "$($mingw-g++-posix -print-file-name="$1")"; }
delvewheel repair "$WHEEL" --wheel-dir repaired --strip \
    --add-path "$(folder_of libgomp-1.dll):$(folder_of libwinpthread-1.dll)"
python -m zipfile --extract repaired/*.whl site

# NumPy needs functions that Wine's own C runtime lacks.
export WINEPREFIX=$CACHE/wine WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;mscoree=;mshtml='
export WINEPATH="Z:$CACHE/windows/Library/bin"
windows_python() {
    # Under Wine, Python starts only if its standard streams are pipes.
    : | PYTHONPATH="Z:$SCRATCH/site;Z:$CACHE/windows-packages" \
        wine "$CACHE/windows/python.exe" "$@" 2>&1 | cat
}
reports '\(OpenMP\)' windows_python
passes_tests windows_python
runs_demo windows_python
VERDICT="$(basename "$WHEEL") from MinGW: tests and demo under Wine"

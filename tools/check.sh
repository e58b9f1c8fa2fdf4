#!/usr/bin/env bash
# Runs the platform checks on x86-64 Linux, JOBS at a time: tools/check.sh [NAME...]
# Toolchains are kept in FASTICA_EXT_CACHE (default ~/.cache/fastica_ext).
set -euo pipefail
cd "$(dirname "$0")/checks"
[[ $# -gt 0 ]] || set -- *.sh
printf './%s.sh\n' "${@%.sh}" | xargs --max-args 1 --max-procs "${JOBS:-$(nproc)}" bash

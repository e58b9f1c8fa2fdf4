#!/usr/bin/env bash
# A compiler without OpenMP: the build stops with instructions, and following them works.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/../common.sh"

cat >"$OUT/cc-without-openmp" <<'EOF'
#!/bin/sh
case " $* " in *" -fopenmp "*) echo "unsupported option '-fopenmp'" >&2; exit 1 ;; esac
exec cc "$@"
EOF
chmod +x "$OUT/cc-without-openmp"
export CC=$OUT/cc-without-openmp

if python -m build "$ROOT" --wheel --no-isolation --outdir built >refusal.txt 2>&1; then
    exit 1
fi
grep 'OpenMP was not found.*-Dopenmp=false' refusal.txt

build_wheel single-threaded -Dopenmp=false
environment env python3 "$WHEEL" "${TEST_PACKAGES[@]}"
reports 'threads +1 \(built without OpenMP\)' env/bin/python
passes_tests env/bin/python
runs_demo env/bin/python
VERDICT="stops with instructions without OpenMP; with -Dopenmp=false, tests and demo"

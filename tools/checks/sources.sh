#!/usr/bin/env bash
# pip install of the sdist and of a git URL, in new environments. Both hold committed work only.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/../common.sh"

python -m build "$ROOT" --sdist --no-isolation --outdir .
twine check --strict ./*.tar.gz

# The sdist is built with the oldest tools that it allows, and the clone with the newest.
declared build-system requires | sed 's/>=/==/' >oldest.txt
sed -n "s/.*meson_version: '>=\(.*\)'.*/meson==\1/p" "$ROOT/meson.build" >>oldest.txt
environment sdist python3 --no-cache-dir --build-constraint oldest.txt ./*.tar.gz \
    "${TEST_PACKAGES[@]}"
environment clone python3 --no-cache-dir "git+file://$ROOT@$(git -C "$ROOT" rev-parse HEAD)"

for name in sdist clone; do
    reports '\(OpenMP\)' $name/bin/python
    $name/bin/fastica-ext demo -o demo-$name
done
passes_tests sdist/bin/python
VERDICT="demo from git+file:// and from the sdist, built with $(paste -sd ' ' oldest.txt)"

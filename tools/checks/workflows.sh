#!/usr/bin/env bash
# The GitHub workflows, the cibuildwheel settings and these scripts.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/../common.sh"

conda_packages linters linux-64 actionlint shellcheck
PATH=$CACHE/linters/bin:$PATH
cd "$ROOT"
actionlint .github/workflows/*.yml
shellcheck --external-sources tools/*.sh tools/checks/*.sh
for platform in linux macos windows; do
    cibuildwheel --platform $platform --print-build-identifiers | grep cp311
done
VERDICT="actionlint and shellcheck are clean; cibuildwheel reads its settings"

#!/usr/bin/env bash
# Puts LLVM's OpenMP in the folder given, for the macOS wheels to bundle. Needs micromamba.
# Homebrew's is built for the newest macOS only; conda-forge's runs on 11.
set -euo pipefail
CONDA_OVERRIDE_OSX=11.0 micromamba create --quiet --yes --prefix "$1" \
    --override-channels --channel conda-forge llvm-openmp

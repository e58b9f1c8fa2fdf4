# shellcheck shell=bash disable=SC2034  # the checks use these variables
# Shared by the scripts in checks/. A check logs to build/checks/NAME.log and prints one line.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${FASTICA_EXT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/fastica_ext}
OUT=$ROOT/build/checks
CHECK=$(basename "$0" .sh)
TOOLS=$CACHE/tools/bin
TEST_PACKAGES=(pytest hypothesis)
mapfile -t KERNEL_TESTS < <(grep -rl --include='*.py' 'mark\.kernels' "$ROOT/tests" | sort)

# The checks must see each CPU as a user's program would, and use threads on any machine.
unset FASTICA_EXT_ARCH OPENBLAS_CORETYPE PYTHONPATH
export OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1
export PATH=$TOOLS:$PATH

mkdir -p "$CACHE" "$OUT"
exec 3>&1 >"$OUT/$CHECK.log" 2>&1
# Outside the checkout, whose source folder would hide the installed package.
SCRATCH=$(mktemp -d)
cd "$SCRATCH"
VERDICT=

finish() {
    local status=$?
    if [[ $status == 0 && $VERDICT ]]; then
        printf 'ok    %-16s %s (%d s)\n' "$CHECK" "$VERDICT" $SECONDS >&3
    else
        printf 'FAIL  %-16s see %s\n' "$CHECK" "$OUT/$CHECK.log" >&3
        status=1
    fi
    rm -rf "$SCRATCH"
    exit $status
}
trap finish EXIT
set -x

# Prints a list from pyproject.toml, one entry a line: declared project dependencies
declared() {
    python3 -c 'import sys, tomllib
value = tomllib.load(sys.stdin.buffer)
for key in sys.argv[1:]:
    value = value[key]
print(*value, sep="\n")' "$@" <"$ROOT/pyproject.toml"
}
mapfile -t DEPENDENCIES < <(declared project dependencies)
mapfile -t BUILD_PACKAGES < <(declared dependency-groups build)

# cached NAME COMMAND...: runs COMMAND to fill $CACHE/NAME, unless the same command already has.
cached() {
    local folder=$CACHE/$1
    shift
    (
        flock 9
        if [[ ! -f $folder/.made || $(<"$folder/.made") != "$*" ]]; then
            rm -rf "$folder"
            "$@"
            echo "$*" >"$folder/.made"
        fi
    ) 9>"$folder.lock"
}

# conda_packages NAME PLATFORM PACKAGE...
conda_packages() {
    CONDA_OVERRIDE_OSX=11.0 cached "$1" micromamba create --quiet --yes --prefix "$CACHE/$1" \
        --override-channels --channel conda-forge --platform "$2" "${@:3}"
}

# pip_packages NAME PLATFORM PACKAGE...: for an interpreter that pip cannot run.
pip_packages() {
    cached "$1" pip install --quiet --target "$CACHE/$1" --python-version 3.11 --platform "$2" \
        --only-binary :all: "${@:3}"
}

# environment FOLDER PYTHON PIP_ARGUMENT...: a new virtual environment.
environment() {
    "$2" -m venv --clear --without-pip "$1"
    pip --python "$1" install --quiet --no-compile "${@:3}"
}

# The cross builds describe their Python in a file, which Meson reads from 1.10.
make_tools() {
    python3 -m venv "$CACHE/tools"
    "$TOOLS/python" -m pip install --quiet "$@"
}
cached tools make_tools "pip>=25.3" "meson>=1.10" "${BUILD_PACKAGES[@]}" \
    build twine abi3audit auditwheel patchelf delvewheel ziglang cibuildwheel

# build_wheel NAME MESON_ARGUMENT...: builds the working tree, incrementally, and sets WHEEL.
build_wheel() {
    local folder=$OUT/$1
    shift
    nice "${BUILD_PYTHON:-python}" -m build "$ROOT" --wheel --no-isolation \
        --outdir "$SCRATCH/built" -Cbuild-dir="$folder" "${@/#/-Csetup-args=}"
    WHEEL=$(echo "$SCRATCH"/built/*.whl)
}

# cross_wheel PLATFORM MESON_ARGUMENT... < MESON_CROSS_FILE
cross_wheel() {
    cat >"$OUT/$1.ini"
    _PYTHON_HOST_PLATFORM=$1 build_wheel "$1" --cross-file="$OUT/$1.ini" "${@:2}"
}

# describe_python PLATFORM HEADERS SUFFIX LIBPYTHON: prints the path of a PEP 739 description,
# which saves Meson from running the other platform's Python.
describe_python() {
    cat >"$OUT/$1.json" <<EOF
{"schema_version": "1.0", "base_prefix": "/", "platform": "$1", "c_api": {"headers": "$2"},
 "language": {"version": "3.11"}, "implementation": {"name": "cpython"},
 "abi": {"flags": [], "extension_suffix": "$3", "stable_abi_suffix": "$3"}, "libpython": {$4}}
EOF
    echo "$OUT/$1.json"
}

# Sets WHEEL to one built against glibc 2.17, with OpenMP bundled.
manylinux_wheel() {
    conda_packages gcc linux-64 gxx_linux-64 sysroot_linux-64=2.17
    local prefix=$CACHE/gcc/bin/x86_64-conda-linux-gnu
    exec 8>"$OUT/manylinux.lock"
    flock 8
    CC=$prefix-gcc CXX=$prefix-g++ build_wheel manylinux
    exec 8>&-
    LD_LIBRARY_PATH=$CACHE/gcc/lib auditwheel repair "$WHEEL" --plat manylinux_2_17_x86_64 \
        --wheel-dir repaired
    WHEEL=$(echo "$SCRATCH"/repaired/*.whl)
}

# The rest take the words that start a Python with the package installed.

# reports PATTERN PYTHON...
reports() {
    "${@:2}" -m fastica_ext info >info.txt
    cat info.txt
    grep -E "$1" info.txt
}

runs_demo() {
    rm -rf demo
    "$@" -m fastica_ext demo -o demo
    find demo -name '*.wav' | grep source
}

passes_tests() {
    "$@" -m pytest -q -p no:cacheprovider -m "kernels or packaging" \
        "${KERNEL_TESTS[@]}" "$ROOT/tests/test_packaging.py"
}

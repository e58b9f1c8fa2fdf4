#!/usr/bin/env bash
# The macOS wheels, compiled and linked by Zig's Clang against LLVM's OpenMP. They are not run.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/../common.sh"

export MACOSX_DEPLOYMENT_TARGET=11.0

# name in wheels, name in Meson and Zig, conda platform
for names in arm64:aarch64:osx-arm64 x86_64:x86_64:osx-64; do
    IFS=: read -r arch cpu platform <<<"$names"
    conda_packages "$platform" "$platform" python=3.11 llvm-openmp
    prefix=$CACHE/$platform
    zig="'$TOOLS/python', '-m', 'ziglang'"
    # Meson takes no description of a macOS Python; -iquote puts its headers before this one's.
    cross_wheel "macosx-11.0-$arch" -Dlibomp="$prefix" <<EOF
[binaries]
c = [$zig, 'cc', '-target', '$cpu-macos.11.0']
cpp = [$zig, 'c++', '-target', '$cpu-macos.11.0']
ar = [$zig, 'ar']
[built-in options]
c_args = ['-iquote', '$prefix/include/python3.11']
[host_machine]
system = 'darwin'
cpu_family = '$cpu'
cpu = '$cpu'
endian = 'little'
EOF
    python -m zipfile --extract "$WHEEL" "$arch"
    for module in "$arch"/fastica_ext/*.so; do
        file "$module" | grep "Mach-O 64-bit $arch"
        grep -c __kmpc_fork_call "$module"
        grep -c @rpath/libomp.dylib "$module"
        grep -c "$prefix/lib" "$module"  # the search path, by which delocate finds it
    done
    rm "$WHEEL"
done
VERDICT="arm64 and x86_64 compiled and linked with libomp; not run"

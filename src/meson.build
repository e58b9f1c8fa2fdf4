cpp = meson.get_compiler('cpp')
msvc = cpp.get_argument_syntax() == 'msvc'

libomp = get_option('libomp')
if not get_option('openmp')
  openmp = declare_dependency()
elif libomp != ''
  # For Apple's compiler Meson looks in Homebrew's folders only.
  openmp = declare_dependency(
    compile_args: ['-Xpreprocessor', '-fopenmp', '-I' + libomp / 'include'],
    link_args: ['-L' + libomp / 'lib', '-Wl,-rpath,' + libomp / 'lib', '-lomp'],
  )
else
  openmp = dependency('openmp', language: 'c', required: false)
endif
if not openmp.found()
  error(
    'OpenMP was not found. Install it (macOS: brew install libomp; Clang on Debian: libomp-dev),',
    'or build for one thread with: pip install . -Csetup-args=-Dopenmp=false',
  )
endif

xsimd_folder = run_command(
  py,
  '-c', 'import importlib.util as u; print(u.find_spec("pythran").submodule_search_locations[0])',
  check: true,
).stdout().strip()
# A flag and not include_directories, which refuses an environment inside the checkout.
xsimd = declare_dependency(compile_args: '-I' + xsimd_folder)

# name: [xsimd's architecture, compiler flags]
if host_machine.cpu_family() == 'aarch64'
  builds = {'neon': ['neon64', []]}
elif host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  avx512 = avx2 + ['-mavx512f', '-mavx512cd', '-mavx512dq', '-mavx512bw', '-mavx512vl']
  avx512 += ['-mprefer-vector-width=512']
  builds = {
    'baseline': ['sse2', []],
    'avx2': ['fma3<xsimd::avx2>', msvc ? ['/arch:AVX2'] : avx2],
    'avx512': ['avx512bw', msvc ? ['/arch:AVX512'] : avx512],
    'avx512vnni': ['avx512bw', ['-DTILE_VNNI'] + (msvc ? ['/arch:AVX512'] : avx512 + ['-mavx512vnni'])],
  }
else
  error('fastica_ext runs on x86-64 and 64-bit Arm, not on', host_machine.cpu_family())
endif

# MinGW does not align the stack for AVX spills.
tile_args = host_machine.system() == 'windows' and cpp.get_id() == 'gcc' ? [
  '-Wa,-muse-unaligned-vector-move',
] : []
optimised = ['optimization=3']  # in a debug build too

tile_builds = []
foreach name, build : builds
  tile_builds += static_library(
    'tile_' + name,
    'tile/build.cpp',
    cpp_args: tile_args + build[1] + [
      '-DTILE_NAME=' + name,
      '-DTILE_ARCH=' + build[0],
      '-Dxsimd=xsimd_' + name,
    ],
    dependencies: xsimd,
    gnu_symbol_visibility: 'hidden',
    override_options: optimised,
  )
endforeach
tile = static_library(
  'tile',
  'tile/dispatch.cpp',
  dependencies: xsimd,
  gnu_symbol_visibility: 'hidden',
  link_with: tile_builds,
)

foreach name : ['_kernels', '_room_kernels']
  py.extension_module(
    name,
    name + '.pyx',
    c_args: '-DCYTHON_CCOMPLEX=0',  # MSVC has no C99 complex numbers
    dependencies: openmp,
    link_with: tile,
    override_options: optimised,
    limited_api: '3.11',
    install: true,
    subdir: 'fastica_ext',
  )
endforeach

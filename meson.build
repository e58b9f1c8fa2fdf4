project(
  'fastica_ext',
  'c',
  'cpp',
  'cython',
  meson_version: '>=1.3',
  default_options: ['cpp_std=c++17', 'buildtype=release', 'b_ndebug=true'],
)

py = import('python').find_installation(pure: false)

# Meson excludes by exact path only, and any subpackage may have gained a cache.
packages = run_command(
  py,
  '-c', '''
import pathlib, sys
root = pathlib.Path(sys.argv[1])
print(*(file.parent.relative_to(root).as_posix() for file in root.glob("*/**/__init__.py")))''',
  meson.current_source_dir() / 'fastica_ext',
  check: true,
).stdout().split()
caches = ['__pycache__']
foreach package : packages
  caches += package / '__pycache__'
endforeach

install_subdir(
  'fastica_ext',
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_directories: caches,
)

subdir('src')

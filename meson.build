project(
  'fastica_ext',
  'c',
  'cpp',
  'cython',
  meson_version: '>=1.3',
  default_options: ['cpp_std=c++17', 'buildtype=release'],
)

py = import('python').find_installation(pure: false)

install_subdir(
  'fastica_ext',
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_directories: [
    '__pycache__',
    'audio/__pycache__',
    'cli/__pycache__',
    'plot/__pycache__',
    'recordings/__pycache__',
    'rooms/__pycache__',
    'screening/__pycache__',
    'solvers/__pycache__',
  ],
)

subdir('src')

project(
  'spyhop',
  'c',
  version: '0.1.0',
  license: 'GPL-3.0-or-later',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
gnome = import('gnome')

# Fused multiply-adds would make a run's digest depend on the processor.
add_project_arguments(
  '-D_GNU_SOURCE',
  '-ffp-contract=off',
  '-DSPYHOP_VERSION="@0@"'.format(meson.project_version()),
  language: 'c',
)

# Every product target takes `source_args`; tests do not.
source_args = ['-Wconversion', '-Wshadow']
if get_option('strict')
  source_args += '-Werror'
endif

root_inc = include_directories('.')
public_dep = declare_dependency(include_directories: include_directories('orca/include'))

m_dep = cc.find_library('m')
threads_dep = dependency('threads')
glib_dep = dependency('glib-2.0', version: '>=2.72', include_type: 'system')
gio_dep = dependency('gio-unix-2.0', include_type: 'system')
gmodule_dep = dependency('gmodule-no-export-2.0', include_type: 'system')
json_dep = dependency('json-glib-1.0', include_type: 'system')
xml_dep = dependency('libxml-2.0', include_type: 'system')
archive_dep = dependency('libarchive', include_type: 'system')
zlib_dep = dependency('zlib', include_type: 'system')
gsl_dep = dependency('gsl', include_type: 'system')
sqlite_dep = dependency('sqlite3', include_type: 'system')

subdir('base')
subdir('random')
subdir('traces')
subdir('orca')
subdir('operators')
subdir('policies')
subdir('scenarios')
subdir('plugins')
subdir('world')
subdir('io')
subdir('analysis')
subdir('sim')
subdir('runtime')
subdir('connect')
subdir('experiment')
subdir('report')
subdir('cli')

# Declared here so that they are built at the top of the build folder.
worker = executable(
  'spyhop-worker',
  worker_sources,
  c_args: source_args,
  dependencies: [base_dep, json_dep, runtime_dep],
  install: true,
)
spyhop = executable(
  'spyhop',
  cli_sources,
  c_args: source_args,
  dependencies: cli_deps,
  link_depends: worker, # whatever needs the one needs the other
  install: true,
)

subdir('packaging')
subdir('tests')
subdir('bench')

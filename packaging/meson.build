# What an install has besides the program and its plugins.
datadir = get_option('datadir')
docdir = datadir / 'doc' / 'spyhop'
root = meson.project_source_root()

alias_target('product', spyhop, operator_modules, policy_modules, rules_schema)

install_subdir(root / 'orca/include/orca', install_dir: get_option('includedir'))
install_subdir(
  root / 'python',
  exclude_directories: ['spyhop/__pycache__', 'build', 'dist', 'spyhop.egg-info'],
  install_dir: datadir / 'spyhop',
)
install_subdir(
  root / 'scenarios',
  exclude_directories: ['loader'],
  exclude_files: ['meson.build'],
  install_dir: datadir / 'spyhop',
)
install_subdir('kubernetes', install_dir: datadir / 'spyhop')
install_data('spyhop@.service', install_dir: 'lib/systemd/system')
install_subdir(root / 'docs', install_dir: docdir)
install_data(root / 'README.md', root / 'LICENSE', install_dir: docdir)
install_data(root / 'orca/include/LICENSE', install_dir: get_option('includedir') / 'orca')

# An install can be moved, so its prefix is found from where this file is.
prefix = get_option('prefix')
if not datadir.startswith('/')
  prefix = '${pcfiledir}/..'
  foreach step : datadir.split('/')
    prefix = prefix / '..'
  endforeach
endif
configure_file(
  input: 'spyhop.pc.in',
  output: 'spyhop.pc',
  configuration: {
    'prefix': prefix,
    'includedir': '${prefix}' / get_option('includedir'),
    'datadir': '${prefix}' / datadir,
    'version': meson.project_version(),
  },
  install_dir: datadir / 'pkgconfig',
)

manuals = []
foreach kind, place : {
  'man': ['spyhop.1', get_option('mandir') / 'man1'],
  'bash': ['spyhop.bash', datadir / 'bash-completion' / 'completions'],
}
  manuals += custom_target(
    output: place[0],
    command: [spyhop, 'manual', kind],
    capture: true,
    install: true,
    install_dir: place[1],
  )
endforeach

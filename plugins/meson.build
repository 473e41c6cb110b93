configure_file(
  input: 'layout.h.in',
  output: 'layout.h',
  configuration: {
    'source': meson.project_source_root(),
    'bindir': get_option('bindir'),
    'libdir': get_option('libdir'),
    'includedir': get_option('includedir'),
    'datadir': get_option('datadir'),
  },
)

plugins_deps = [scenario_dep, service_dep, gmodule_dep, threads_dep]
plugins_lib = static_library(
  'plugins',
  'compile.c',
  'crash_trap.c',
  'plugins.c',
  'policy.c',
  'policy_process.c',
  'remote/calls.c',
  'remote/encode.c',
  'remote/remote.c',
  'rules/names.c',
  'rules/rules.c',
  'rules/ruleset.c',
  'rules/steps.c',
  'rules/text.c',
  c_args: source_args,
  dependencies: plugins_deps,
)
plugins_dep = declare_dependency(link_with: plugins_lib, dependencies: plugins_deps)

rules_schema = custom_target(
  input: 'rules/rules.xsd.in',
  output: 'rules.xsd',
  command: [
    executable('write_schema', 'rules/write_schema.c', c_args: source_args, dependencies: plugins_dep),
    '@INPUT@',
  ],
  capture: true,
  install: true,
  install_dir: get_option('datadir') / 'spyhop' / 'hosting', # where users' editors look for it
)

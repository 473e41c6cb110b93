# What every world needs around the core: plugins, host services and orchestrators.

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

# Plugins and host services.
hosting_sources = files(
  'io_desk.c',
  'io_files.c',
  'io_hub.c',
  'io_lines.c',
  'io_records.c',
  'io_scan.c',
  'io_serve.c',
  'io_store.c',
  'io_tcp.c',
  'plugins.c',
)
hosting_deps = [base_dep, public_dep, model_dep, gio_dep, gmodule_dep, sqlite_dep, threads_dep]

# Orchestrators and policy loaders.
hosting_sources += files(
  'guard.c',
  'orchestrator.c',
  'policy.c',
)
hosting_deps += [draws_dep, service_dep]

# Policies that are compiled on demand, or run in a process of their own.
hosting_sources += files(
  'committer.c',
  'compile.c',
  'policy_process.c',
  'remote/calls.c',
  'remote/encode.c',
  'remote/remote.c',
)

# Faults and errands.
hosting_sources += files('detour.c', 'errand.c', 'faults.c', 'spikes.c')
hosting_deps += [draws_dep, json_dep, site_dep]

# Links between sites.
hosting_sources += files('wan.c')

# Sources' logs and operators' costs.
hosting_sources += files('costs.c', 'provision.c', 'source_log.c')
hosting_deps += [pe_dep, traces_dep]

# Rules.
hosting_sources += files(
  'rules.c',
  'rules_book.c',
  'rules_names.c',
  'rules_steps.c',
  'rules_text.c',
)
hosting_deps += [scenario_dep]
install_data('rules.xsd', install_dir: get_option('datadir') / 'spyhop' / 'hosting')

hosting_lib = static_library(
  'hosting',
  hosting_sources,
  c_args: source_args,
  dependencies: hosting_deps,
)
hosting_dep = declare_dependency(link_with: hosting_lib, dependencies: hosting_deps)

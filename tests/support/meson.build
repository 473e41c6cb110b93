trial_lib = static_library(
  'trial',
  'trial.c',
  c_args: [
    '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
    '-DBUILD_ROOT="@0@"'.format(meson.project_build_root()),
  ],
  dependencies: [base_dep, gio_dep, sqlite_dep],
)
trial_dep = declare_dependency(link_with: trial_lib, dependencies: [base_dep, gio_dep, sqlite_dep])

rig_deps = [io_dep, scenario_dep, service_dep, site_dep, codec_dep]
rig_lib = static_library('rig', 'rig.c', dependencies: rig_deps)
rig_dep = declare_dependency(link_with: rig_lib, dependencies: rig_deps)

fixture_lib = static_library('fixture', 'fixture.c', dependencies: scenario_dep)
fixture_dep = declare_dependency(link_with: fixture_lib, dependencies: scenario_dep)

scripted_lib = static_library('scripted', 'scripted.c', dependencies: plugins_dep)
scripted_dep = declare_dependency(link_with: scripted_lib, dependencies: plugins_dep)

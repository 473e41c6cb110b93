sim_tuple_sources = []
sim_tuple_deps = []
sim_flow_sources = []
subdir('tuple')
subdir('flow')

sim_deps = [io_dep, site_dep, random_dep, traces_dep, sim_tuple_deps]
sim_lib = static_library(
  'sim',
  'faults.c',
  'federation.c',
  'policies.c',
  'push.c',
  'site.c',
  'wan.c',
  'world.c',
  sim_tuple_sources,
  sim_flow_sources,
  c_args: source_args,
  dependencies: sim_deps,
)
sim_dep = declare_dependency(link_with: sim_lib, dependencies: sim_deps)

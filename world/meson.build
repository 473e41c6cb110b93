world_deps = [plugins_dep, site_dep, pe_dep, random_dep, traces_dep]
world_lib = static_library(
  'world',
  'external.c',
  'external_queue.c',
  'loop.c',
  'model/costs.c',
  'model/faults.c',
  'model/provisioning.c',
  'model/request_faults.c',
  'model/spikes.c',
  'model/wan.c',
  'orchestrator.c',
  'record_buffer.c',
  'supervisor.c',
  'tasks.c',
  c_args: source_args,
  dependencies: world_deps,
)
world_dep = declare_dependency(link_with: world_lib, dependencies: world_deps)

experiment_deps = [analysis_dep, connect_dep, io_dep, runtime_dep, scenario_dep, sim_dep]
experiment_lib = static_library(
  'experiment',
  'episodes.c',
  'expect.c',
  'invariants/cips_hold.c',
  'invariants/history.c',
  'invariants/invariant.c',
  'invariants/jobs_run.c',
  'launch.c',
  'prepare.c',
  'processes.c',
  'provenance.c',
  'replay.c',
  'resume.c',
  'trust.c',
  'worlds.c',
  c_args: source_args,
  dependencies: experiment_deps,
)
experiment_dep = declare_dependency(link_with: experiment_lib, dependencies: experiment_deps)

subdir('hunt')
subdir('sweep')
subdir('tune')
subdir('twin')

planner_lib = static_library(
  'planner',
  'batches.c',
  'beam.c',
  'excuse.c',
  'loan.c',
  'makers.c',
  'planner.c',
  'search.c',
  c_args: source_args,
  dependencies: agreements_dep,
)
planner_dep = declare_dependency(link_with: planner_lib, dependencies: agreements_dep)

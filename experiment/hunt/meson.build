hunt_lib = static_library(
  'hunt',
  'actions.c',
  'aim.c',
  'finding.c',
  'hunt.c',
  'kinds.c',
  'pool.c',
  'search.c',
  'shrink.c',
  'trial.c',
  c_args: source_args,
  dependencies: experiment_dep,
)
hunt_dep = declare_dependency(link_with: hunt_lib, dependencies: experiment_dep)

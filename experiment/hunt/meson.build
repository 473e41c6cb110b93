hunt_lib = static_library(
  'hunt',
  'aim.c',
  'arsenal.c',
  'finding.c',
  'hunt.c',
  'pack.c',
  'search.c',
  'shrink.c',
  'trial.c',
  c_args: source_args,
  dependencies: experiment_dep,
)
hunt_dep = declare_dependency(link_with: hunt_lib, dependencies: experiment_dep)

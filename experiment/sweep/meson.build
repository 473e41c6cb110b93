sweep_lib = static_library(
  'sweep',
  'grid.c',
  'optimizer.c',
  'plan.c',
  'runs.c',
  'search.c',
  'slurm.c',
  'sweep.c',
  c_args: source_args,
  dependencies: experiment_dep,
)
sweep_dep = declare_dependency(link_with: sweep_lib, dependencies: experiment_dep)

twin_lib = static_library(
  'twin',
  'buffers.c',
  'consumer.c',
  'exports.c',
  'fit.c',
  'history.c',
  'load.c',
  'observed.c',
  'replay.c',
  'rescales.c',
  c_args: source_args,
  dependencies: experiment_dep,
)
twin_dep = declare_dependency(link_with: twin_lib, dependencies: experiment_dep)

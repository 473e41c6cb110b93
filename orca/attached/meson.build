attached_lib = static_library(
  'attached',
  'actions.c',
  'attached.c',
  'calls.c',
  'figures.c',
  'hosts.c',
  'replicas.c',
  'rescale.c',
  'samples.c',
  c_args: source_args,
  dependencies: model_dep,
)
attached_dep = declare_dependency(link_with: attached_lib, dependencies: model_dep)

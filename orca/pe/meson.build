# Pairing neighbouring counters in vector registers makes each load wait for two recent stores.
per_tuple_args = cc.get_supported_arguments('-fno-tree-slp-vectorize')

pe_lib = static_library(
  'pe',
  'barrier.c',
  'control_steps.c',
  'directory.c',
  'fifo.c',
  'handover.c',
  'histogram.c',
  'host.c',
  'inlet.c',
  'inspect.c',
  'lane.c',
  'tuple_format.c',
  'outlet.c',
  'precommit.c',
  'probe.c',
  'rebalance.c',
  'stats.c',
  'step.c',
  'wiring.c',
  c_args: [source_args, per_tuple_args],
  dependencies: model_dep,
)
pe_dep = declare_dependency(link_with: pe_lib, compile_args: per_tuple_args, dependencies: model_dep)

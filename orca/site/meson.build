codec_lib = static_library(
  'codec',
  'codec.c',
  'codec_shapes.c',
  'request.c',
  c_args: source_args,
  dependencies: model_dep,
)
codec_dep = declare_dependency(link_with: codec_lib, dependencies: model_dep)

site_lib = static_library(
  'site',
  'alarm.c',
  'assignment.c',
  'change.c',
  'checkpoint.c',
  'control.c',
  'eviction.c',
  'failure.c',
  'handlers.c',
  'host.c',
  'invariants.c',
  'job.c',
  'meters.c',
  'metrics.c',
  'outbox.c',
  'packing.c',
  'pairs.c',
  'pe.c',
  'pending.c',
  'placement.c',
  'preemption.c',
  'rollback.c',
  'site.c',
  'stream.c',
  c_args: source_args,
  dependencies: codec_dep,
)
site_dep = declare_dependency(link_with: site_lib, dependencies: codec_dep)

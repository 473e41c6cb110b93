sim_tuple_sources = files(
  'calendar.c',
  'engine.c',
  'hooks.c',
  'host.c',
  'island.c',
  'job.c',
  'network.c',
  'pending.c',
  'process.c',
  'upload.c',
  'wan.c',
  'worker.c',
)
sim_tuple_deps = [pe_dep]

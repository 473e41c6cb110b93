sim_tuple_sources = files(
  'calendar.c',
  'census.c',
  'engine.c',
  'hooks.c',
  'host.c',
  'island.c',
  'job.c',
  'network.c',
  'process.c',
  'upload.c',
  'worker.c',
)
sim_tuple_deps = [pe_dep]

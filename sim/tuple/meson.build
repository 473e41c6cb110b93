sim_tuple_sources = files(
  'abroad.c',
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

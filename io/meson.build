io_deps = [world_dep, sqlite_dep]
io_lib = static_library(
  'io',
  'client.c',
  'committer.c',
  'files.c',
  'lineage.c',
  'lines.c',
  'log_cursor.c',
  'reactor.c',
  'batch.c',
  'scan.c',
  'serve.c',
  'source_log.c',
  'store.c',
  'tcp.c',
  c_args: source_args,
  dependencies: io_deps,
)
io_dep = declare_dependency(link_with: io_lib, dependencies: io_deps)

csv_dep = cc.find_library('csv', has_headers: 'csv.h')

traces_resources = gnome.compile_resources(
  'traces_resources',
  'traces.gresource.xml',
  c_name: 'traces',
)

traces_private_deps = [random_dep, gio_dep, json_dep, sqlite_dep, csv_dep]
traces_sources = files(
  'arrivals.c',
  'cells.c',
  'condition.c',
  'context.c',
  'convert.c',
  'counter.c',
  'delimited.c',
  'dialect.c',
  'durations.c',
  'events.c',
  'exports.c',
  'failures.c',
  'input.c',
  'json.c',
  'json_arrays.c',
  'layout.c',
  'mapping.c',
  'number.c',
  'outages.c',
  'plain_log.c',
  'profile.c',
  'prometheus.c',
  'repair.c',
  'run.c',
  'series.c',
  'shapes.c',
  'spool.c',
  'table.c',
  'time_column.c',
  'timestamp.c',
  'trace.c',
  'transform.c',
  'vendors.c',
  'weblog.c',
)
traces_lib = static_library(
  'traces',
  traces_sources,
  traces_resources,
  c_args: source_args,
  dependencies: traces_private_deps,
)
traces_dep = declare_dependency(link_with: traces_lib, dependencies: [random_dep])

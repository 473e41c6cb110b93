connect_deps = [
  attached_dep,
  runtime_dep,
  json_dep,
  dependency('libcurl', version: '>=7.66', include_type: 'system'),
]
connect_lib = static_library(
  'connect',
  'attachment.c',
  'flink/actions.c',
  'flink/cluster.c',
  'flink/describe.c',
  'flink/distribution.c',
  'flink/driver.c',
  'flink/job_arguments.c',
  'flink/keys.c',
  'flink/metrics.c',
  'flink/observe.c',
  'flink/totals.c',
  'http.c',
  'run.c',
  c_args: source_args,
  dependencies: connect_deps,
)
connect_dep = declare_dependency(link_with: connect_lib, dependencies: connect_deps)

# The job for scenarios is compiled when it is first needed, against the user's own Flink.
install_subdir('flink/job', install_dir: get_option('datadir') / 'spyhop/connect/flink')

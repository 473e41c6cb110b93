connect_deps = [
  attached_dep,
  runtime_dep,
  json_dep,
  manifest_dep,
  dependency('libcurl', version: '>=7.77', include_type: 'system'),
]
connect_lib = static_library(
  'connect',
  'attachment.c',
  'claim.c',
  'consumer_group.c',
  'decision_log.c',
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
  'kubernetes/api.c',
  'kubernetes/describe.c',
  'kubernetes/driver.c',
  'kubernetes/exec_plugin.c',
  'kubernetes/kubeconfig.c',
  'kubernetes/lease.c',
  'kubernetes/metrics.c',
  'kubernetes/pods.c',
  'kubernetes/queries.c',
  'kubernetes/rivals.c',
  'prometheus.c',
  'run.c',
  'status.c',
  c_args: source_args,
  dependencies: connect_deps,
)
connect_dep = declare_dependency(link_with: connect_lib, dependencies: connect_deps)

# The job for scenarios is compiled when it is first needed, against the user's own Flink.
install_subdir('flink/job', install_dir: get_option('datadir') / 'spyhop/connect/flink')

flink_deps = [
  runtime_dep,
  dependency('libcurl', version: '>=7.66', include_type: 'system'),
  dependency('yaml-0.1', include_type: 'system'),
]
flink_lib = static_library(
  'flink',
  'attach.c',
  'check.c',
  'checkpoint.c',
  'cluster.c',
  'distribution.c',
  'figures.c',
  'job.c',
  'keys.c',
  'managers.c',
  'orders.c',
  'recipe.c',
  'rescale.c',
  '../http.c',
  'samples.c',
  'submit.c',
  'survey.c',
  'world.c',
  c_args: source_args,
  dependencies: flink_deps,
)
flink_dep = declare_dependency(link_with: flink_lib, dependencies: flink_deps)

# The job for scenarios is compiled when it is first needed, against the user's own Flink.
install_subdir('job', install_dir: get_option('datadir') / 'spyhop/connect/flink')

manifest_deps = [model_dep, dependency('yaml-0.1', include_type: 'system')]
manifest_lib = static_library(
  'manifest',
  'fields.c',
  'flink_deployment.c',
  'flink_options.c',
  'hpa.c',
  'manifest.c',
  'patch.c',
  'scaled_object.c',
  'workload.c',
  'yaml_format.c',
  'yaml_tree.c',
  c_args: source_args,
  dependencies: manifest_deps,
)
manifest_dep = declare_dependency(link_with: manifest_lib, dependencies: manifest_deps)

schema_resources = gnome.compile_resources(
  'schema_resources',
  'schema.gresource.xml',
  source_dir: '..',
  c_name: 'schema',
)

scenario_deps = [manifest_dep, model_dep, federation_dep, traces_dep, gio_dep, json_dep, xml_dep]
scenario_lib = static_library(
  'scenario',
  'adl.c',
  'adl_deployment.c',
  'applications.c',
  'assemble.c',
  'binding.c',
  'contents.c',
  'control.c',
  'document.c',
  'expectations.c',
  'experiment.c',
  'faults.c',
  'files.c',
  'flink_plan.c',
  'lifetime.c',
  'manifests.c',
  'outline.c',
  'overrides.c',
  'scenario.c',
  'schema.c',
  'site.c',
  'site_faults.c',
  'sites.c',
  schema_resources,
  c_args: source_args,
  dependencies: scenario_deps,
)
scenario_dep = declare_dependency(link_with: scenario_lib, dependencies: scenario_deps)

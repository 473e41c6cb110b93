analysis_resources = gnome.compile_resources(
  'resources',
  'analysis.gresource.xml',
  c_name: 'analysis',
)
analysis_deps = [model_dep, codec_dep, draws_dep, gio_dep, json_dep, sqlite_dep]

analysis_lib = static_library(
  'analysis',
  analysis_resources,
  'activity.c',
  'batch.c',
  'calibration.c',
  'calibration_xml.c',
  'comparison.c',
  'crossings.c',
  'curve.c',
  'dealings.c',
  'decision.c',
  'estimate.c',
  'figures.c',
  'inquiry.c',
  'journal.c',
  'range.c',
  'ranking.c',
  'reservoir.c',
  'resolution.c',
  'rollup.c',
  'run.c',
  'sql.c',
  'store.c',
  'sweep.c',
  'thinning.c',
  'writer.c',
  c_args: source_args,
  dependencies: analysis_deps,
)
analysis_dep = declare_dependency(link_with: analysis_lib, dependencies: analysis_deps)

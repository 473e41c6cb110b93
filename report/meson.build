dygraphs = get_option('dygraphs')
if not import('fs').is_file(dygraphs / 'dygraph.min.js')
  error('no dygraph.min.js in ' + dygraphs + '; install libjs-dygraphs, or set -Ddygraphs=FOLDER')
endif

report_resources = gnome.compile_resources(
  'resources',
  'page/page.gresource.xml',
  source_dir: ['page', dygraphs],
  c_name: 'report',
)
graphviz_dep = dependency('libgvc', include_type: 'system')
report_deps = [
  experiment_dep,
  graphviz_dep,
  dependency('libmicrohttpd', version: '>=0.9.71', include_type: 'system'),
]
report_lib = static_library(
  'report',
  report_resources,
  'data.c',
  'detail.c',
  'drawing.c',
  'junit.c',
  'layout.c',
  'page.c',
  'prometheus.c',
  'watch.c',
  c_args: source_args,
  dependencies: report_deps,
)
report_dep = declare_dependency(link_with: report_lib, dependencies: report_deps)

dygraphs = get_option('dygraphs')
if not import('fs').is_file(dygraphs / 'dygraph.min.js')
  error('no dygraph.min.js in ' + dygraphs + '; install libjs-dygraphs, or set -Ddygraphs=FOLDER')
endif

report_sources = files('data.c', 'detail.c', 'layout.c', 'page.c', 'prometheus.c', 'watch.c')
report_sources += gnome.compile_resources(
  'resources',
  'page/page.gresource.xml',
  source_dir: ['page', dygraphs],
  c_name: 'report',
)
report_deps = [dependency('libmicrohttpd', version: '>=0.9.71', include_type: 'system')]

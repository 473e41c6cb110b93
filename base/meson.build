base_lib = static_library(
  'base',
  'database.c',
  'distribution.c',
  'error.c',
  'file.c',
  'folder.c',
  'json.c',
  'json_text.c',
  'quantity.c',
  'suggest.c',
  'text.c',
  'warn.c',
  c_args: source_args,
  include_directories: root_inc,
  dependencies: [archive_dep, glib_dep, json_dep, m_dep, zlib_dep],
)
base_dep = declare_dependency(
  link_with: base_lib,
  include_directories: root_inc,
  dependencies: [glib_dep, m_dep],
)

reserve_deps = [base_dep, m_dep, cc.find_library('glpk', has_headers: 'glpk.h')]
reserve_lib = static_library(
  'reserve',
  'backups.c',
  'retention.c',
  c_args: source_args,
  dependencies: reserve_deps,
)
reserve_dep = declare_dependency(link_with: reserve_lib, dependencies: reserve_deps)

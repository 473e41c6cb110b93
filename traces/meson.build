traces_lib = static_library(
  'traces',
  'arrivals.c',
  'trace.c',
  c_args: source_args,
  dependencies: draws_dep,
)
traces_dep = declare_dependency(link_with: traces_lib, dependencies: draws_dep)

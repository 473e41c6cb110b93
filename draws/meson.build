draws_lib = static_library(
  'draws',
  'fit.c',
  'sampler.c',
  'stream.c',
  c_args: source_args,
  dependencies: [base_dep, gsl_dep],
)
draws_dep = declare_dependency(link_with: draws_lib, dependencies: [base_dep, gsl_dep])

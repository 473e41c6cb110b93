random_lib = static_library(
  'random',
  'fit.c',
  'sampler.c',
  'stream.c',
  c_args: source_args,
  dependencies: [base_dep, gsl_dep],
)
random_dep = declare_dependency(link_with: random_lib, dependencies: [base_dep, gsl_dep])

model_lib = static_library(
  'model',
  'parcel.c',
  'sample.c',
  c_args: source_args,
  dependencies: [base_dep, public_dep],
)
model_dep = declare_dependency(link_with: model_lib, dependencies: [base_dep, public_dep])

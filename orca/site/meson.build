codec_lib = static_library(
  'codec',
  'codec.c',
  'codec_shapes.c',
  c_args: source_args,
  dependencies: model_dep,
)
codec_dep = declare_dependency(link_with: codec_lib, dependencies: model_dep)

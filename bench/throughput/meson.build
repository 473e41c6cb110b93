benchmark(
  'throughput',
  find_program('throughput.py'),
  args: meson.project_build_root(),
  depends: [
    spyhop,
    shared_module('count', 'count.c', name_prefix: '', c_args: source_args, dependencies: public_dep),
  ],
  timeout: 1200,
)

benchmark(
  'fidelity',
  find_program('fidelity.py'),
  args: meson.project_build_root(),
  depends: [
    spyhop,
    shared_module('digest', 'digest.c', name_prefix: '', c_args: source_args, dependencies: public_dep),
  ],
  timeout: 1200,
)

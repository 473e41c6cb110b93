fuzz_deps = [trace_sample_dep, sweep_dep, twin_dep]
fuzz_lib = static_library(
  'fuzz-targets',
  'frames.c',
  'rows.c',
  'targets.c',
  '../../operators/rows.c',
  c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  dependencies: fuzz_deps,
)

test(
  'fuzz',
  executable('test_fuzz', 'test_fuzz.c', link_with: fuzz_lib, dependencies: fuzz_deps),
  env: test_env,
  depends: [operator_modules, policy_modules],
  timeout: 120,
)

# bench/fuzz builds this, with Clang.
executable(
  'libfuzzer',
  'libfuzzer.c',
  link_with: fuzz_lib,
  link_args: '-fsanitize=fuzzer',
  dependencies: fuzz_deps,
  build_by_default: false,
)

test(
  'sweep',
  executable('sweep', 'sweep.c', dependencies: [trial_dep, sweep_dep]),
  env: test_env,
  depends: spyhop,
  protocol: 'tap',
  timeout: 300,
)

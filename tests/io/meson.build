test(
  'io',
  executable('test_io', 'test_io.c', dependencies: [io_dep, trial_dep]),
  env: test_env,
  suite: 'threaded',
  protocol: 'tap',
)

test(
  'python/package',
  find_program('run.sh'),
  env: test_env,
  depends: [spyhop, operator_modules, policy_modules],
  suite: ['long', 'plain'],
  timeout: 600,
)

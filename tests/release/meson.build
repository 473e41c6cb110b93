test(
  'release/install',
  find_program('install.sh'),
  env: test_env,
  depends: [spyhop, operator_modules, policy_modules, manuals],
  suite: 'plain',
  timeout: 120,
)

counting_policy = shared_module('counting', 'counting.c', name_prefix: '', dependencies: [public_dep, m_dep])

test(
  'orchestrator/simulated',
  executable('simulated', 'simulated.c', dependencies: trial_dep),
  env: test_env,
  depends: [spyhop, counting_policy, operator_modules, policy_modules],
  timeout: 120,
)
test(
  'orchestrator/real',
  executable('real', 'real.c', link_with: live_lib, dependencies: [trial_dep, sqlite_dep]),
  env: test_env,
  depends: [spyhop, counting_policy, operator_modules, policy_modules],
  suite: 'real',
  is_parallel: false,
  timeout: 300,
)

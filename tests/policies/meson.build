test(
  'autoscalers',
  executable('test_autoscalers', 'test_autoscalers.c', dependencies: rig_dep),
  env: test_env,
  depends: [operator_modules, policy_modules],
  protocol: 'tap',
)

probe_policy = shared_module('probe', 'probe.c', name_prefix: '', dependencies: [public_dep, m_dep])
test(
  'orchestrators',
  executable('test_orchestrators', 'test_orchestrators.c', dependencies: trial_dep),
  env: test_env,
  depends: [spyhop, operator_modules, policy_modules, probe_policy],
  protocol: 'tap',
)

borders = shared_module('borders', 'borders.c', name_prefix: '', dependencies: [public_dep, m_dep])
test(
  'policies/borders',
  executable('test_borders', 'test_borders.c', dependencies: trial_dep),
  env: test_env,
  depends: [spyhop, operator_modules, borders],
  protocol: 'tap',
)

test(
  'policies/fairness',
  executable('test_fairness', 'test_fairness.c', dependencies: trial_dep),
  env: test_env,
  depends: [spyhop, operator_modules, policy_modules],
  protocol: 'tap',
)

foreach name, dependency : {
  'flink_scaler': scripted_dep,
  'flink_evaluation': scripted_dep,
  'keda': scripted_dep,
  'date': trial_dep,
  'forecast': trial_dep,
  'platform_cases': trial_dep,
  'manifests': trial_dep,
}
  test(
    'policies/' + name,
    executable('test_' + name, 'test_@0@.c'.format(name), dependencies: dependency),
    env: test_env,
    depends: [spyhop, operator_modules, policy_modules],
    suite: name in ['platform_cases', 'manifests', 'date', 'forecast'] ? ['long'] : [],
    timeout: 300,
    protocol: 'tap',
  )
endforeach

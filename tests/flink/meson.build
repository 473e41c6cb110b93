probe = shared_module('probe', 'probe.c', name_prefix: '', dependencies: [public_dep, m_dep])

# The suite `plain` is left out under the sanitizers.
foreach name, suites : {
  'offline': ['flink'],
  'fake_flink': ['flink', 'real'],
  'real': ['flink', 'real', 'plain'],
}
  test(
    'flink-' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: trial_dep),
    env: test_env,
    depends: [spyhop, probe, operator_modules, policy_modules],
    suite: suites,
    is_parallel: name != 'real',
    timeout: 600,
  )
endforeach

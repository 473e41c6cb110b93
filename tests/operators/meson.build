operator_tests = {}
foreach name : ['files', 'real_data', 'standard', 'translate', 'use_cases', 'windows']
  operator_tests += {
    name: executable('test_' + name, 'test_' + name + '.c', 'job.c', dependencies: trial_dep),
  }
  test(
    'operators_' + name,
    operator_tests[name],
    env: test_env,
    depends: [spyhop, operator_modules, policy_modules],
    protocol: 'tap',
    timeout: 120,
  )
endforeach

test(
  'operators_live',
  executable('test_live', 'test_live.c', 'job.c', dependencies: trial_dep),
  env: test_env,
  depends: [spyhop, operator_modules, policy_modules],
  protocol: 'tap',
  suite: 'real',
  timeout: 120,
)

# These keep pace with the clock, so they have the machine to themselves, and no sanitizer.
foreach name : ['sentiment', 'failover', 'composition', 'shed', 'switch']
  test(
    'real_' + name,
    operator_tests['use_cases'],
    args: ['real', name],
    env: test_env,
    depends: [spyhop, operator_modules, policy_modules],
    protocol: 'tap',
    suite: ['real', 'plain'],
    is_parallel: false,
    timeout: 120,
  )
endforeach

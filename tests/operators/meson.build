operator_tests = {}
foreach name : ['files', 'real_data', 'standard', 'use_cases', 'windows']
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

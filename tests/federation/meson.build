foreach name : ['inquiries', 'discovery', 'priorities', 'takeover']
  test(
    name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: trial_dep),
    env: test_env,
    depends: [spyhop, operator_modules, policy_modules],
    suite: 'federation',
    timeout: 120,
  )
endforeach

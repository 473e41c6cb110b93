foreach name : ['tune', 'planner', 'patch']
  test(
    'tune/' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [trial_dep, tune_dep]),
    env: test_env,
    depends: [spyhop, operator_modules, policy_modules],
    protocol: 'tap',
    suite: name == 'tune' ? ['long'] : [],
    timeout: 600,
  )
endforeach

foreach name : ['events', 'invariants', 'metrics', 'scopes']
  test(
    'service-' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      dependencies: [rig_dep, json_dep],
    ),
    env: test_env,
    depends: [operator_modules, policy_modules],
    protocol: 'tap',
  )
endforeach

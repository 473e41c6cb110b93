foreach name : ['languages', 'python']
  test(
    'authoring/' + name,
    executable(name, name + '.c', dependencies: trial_dep),
    env: test_env,
    depends: spyhop,
    protocol: 'tap',
    timeout: 120,
  )
endforeach

foreach name : ['imported', 'inspect', 'loader', 'refusals']
  test(
    name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [fixture_dep, trial_dep]),
    env: test_env,
    depends: spyhop,
    suite: 'scenarios',
    timeout: 180,
  )
endforeach

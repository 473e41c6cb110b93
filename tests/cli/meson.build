foreach name : ['autoscale', 'broken_runs', 'interference', 'loop', 'outputs', 'sim', 'trust']
  test(
    name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [analysis_dep, sqlite_dep, trial_dep]),
    env: test_env,
    depends: spyhop,
    suite: name == 'loop' ? ['cli', 'real'] : 'cli',
    timeout: 180,
  )
endforeach

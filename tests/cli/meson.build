foreach name : ['autoscale', 'interference', 'loop', 'sim']
  test(
    name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: trial_dep),
    env: test_env,
    depends: spyhop,
    suite: name == 'loop' ? ['cli', 'real'] : 'cli',
    timeout: 180,
  )
endforeach

foreach name : ['expression', 'graph', 'settings']
  test(
    name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: fixture_dep),
    env: test_env,
    suite: 'model',
    timeout: 120,
  )
endforeach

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

test(
  'authoring/tutorial',
  find_program('tutorial.sh'),
  env: test_env,
  depends: spyhop,
  suite: 'real',
  is_parallel: false,
  timeout: 300,
)

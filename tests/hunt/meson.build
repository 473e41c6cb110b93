hunt_depends = [spyhop, operator_modules, policy_modules]

foreach name, suite : {'conditions': [], 'hunt': [], 'real': ['real']}
  test(
    'hunt/' + name,
    executable(name, name + '.c', dependencies: [hunt_dep, trial_dep]),
    env: test_env,
    depends: hunt_depends,
    protocol: 'tap',
    suite: suite,
    timeout: 300,
  )
endforeach

test(
  'hunt/planted',
  find_program(meson.project_source_root() / 'bench/hunt/planted.py'),
  args: [spyhop, '--quick'],
  depends: hunt_depends,
  suite: ['long', 'plain'],
  priority: 1, # the longest goes first
  timeout: 600,
)

test(
  'hunt/worker',
  executable('worker', 'worker.c', dependencies: [hunt_dep, sqlite_dep]),
  env: test_env,
  depends: [operator_modules, policy_modules],
  protocol: 'tap',
)

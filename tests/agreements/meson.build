accord_deps = [fixture_dep, planner_dep, reserve_dep]
accord_lib = static_library(
  'accord',
  'accord.c',
  'exhaustive.c',
  'puzzles.c',
  dependencies: accord_deps,
)
accord_dep = declare_dependency(link_with: accord_lib, dependencies: accord_deps)

foreach name : ['charter', 'oracle', 'planner', 'reserve']
  test(
    name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: accord_dep),
    env: test_env,
    suite: 'agreements',
    timeout: 120,
  )
endforeach

test(
  'customs',
  executable(
    'test_customs',
    'test_customs.c',
    'expedition.c',
    dependencies: [accord_dep, sim_dep],
    link_args: '-Wl,--wrap=orca_federation_step,--wrap=orca_plan',
  ),
  env: test_env,
  suite: 'agreements',
  timeout: 300,
)
test(
  'command',
  executable('test_command', 'test_command.c', dependencies: trial_dep),
  env: test_env,
  depends: [spyhop, operator_modules, policy_modules],
  suite: 'agreements',
  timeout: 120,
)

cip_model_deps = [fixture_dep, federation_dep]
cip_model_lib = static_library(
  'cip_model',
  'cip_model.c',
  'exhaustive.c',
  'random_problems.c',
  dependencies: cip_model_deps,
)
cip_model_dep = declare_dependency(link_with: cip_model_lib, dependencies: cip_model_deps)

foreach name : ['cips', 'oracle', 'planner', 'optimizers']
  test(
    name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: cip_model_dep),
    env: test_env,
    suite: 'agreements',
    timeout: 120,
  )
endforeach

test(
  'enforcement',
  executable(
    'test_enforcement',
    'test_enforcement.c',
    'random_scenario.c',
    dependencies: [cip_model_dep, sim_dep],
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

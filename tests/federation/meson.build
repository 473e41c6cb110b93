foreach name : ['inquiries', 'discovery', 'priorities', 'store', 'takeover', 'cases', 'reconcile']
  test(
    name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: trial_dep),
    env: test_env,
    depends: [spyhop, operator_modules, policy_modules],
    suite: 'federation',
    timeout: 120,
  )
endforeach

test(
  'warnings',
  executable('test_warnings', 'test_warnings.c', dependencies: [trial_dep, sim_dep]),
  env: test_env,
  depends: [spyhop, operator_modules, policy_modules],
  suite: 'federation',
  timeout: 120,
)

test(
  'invariants',
  executable(
    'test_invariants',
    'test_invariants.c',
    dependencies: [fixture_dep, sim_dep],
    link_args: '-Wl,--wrap=orca_federation_step',
  ),
  env: test_env,
  suite: 'federation',
)

site_schedules = executable(
  'schedules',
  'schedules.c',
  'random_schedule.c',
  dependencies: experiment_dep,
)
foreach engine, count : {'tuple': '50', 'flow': '10'}
  test(
    'schedules-' + engine,
    site_schedules,
    args: [engine, '0', count],
    env: test_env,
    depends: [operator_modules, policy_modules],
    suite: 'federation',
    timeout: 120,
  )
endforeach

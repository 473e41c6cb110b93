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

tap_module = shared_module('tap', 'tap.c', name_prefix: '', dependencies: public_dep)
site_schedules = executable(
  'schedules',
  'schedules.c',
  'random_schedule.c',
  c_args: '-DTAP_PLUGIN="@0@"'.format(tap_module.full_path()),
  dependencies: experiment_dep,
  link_depends: tap_module,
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

foreach name : ['inquiries', 'discovery', 'priorities', 'store', 'takeover', 'cases']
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

foreach name, more : {
  'classes': [],
  'commits': [io_dep, declare_dependency(link_args: '-Wl,--wrap=fdatasync')],
  'takeover': [sim_dep, fixture_dep],
}
  test(
    'recovery/' + name,
    executable(name, name + '.c', dependencies: [trial_dep, more]),
    env: test_env,
    depends: [spyhop, operator_modules, policy_modules, tuple_plugins],
    protocol: 'tap',
    timeout: 300,
  )
endforeach

# Quick shares of bench/recovery.
foreach name, share : {
  'schedules': {'args': ['--count', '100'], 'suite': []},
  'sites': {'args': ['--count', '40'], 'suite': []},
  'young': {'args': ['--quick'], 'suite': ['plain']},
  'kills': {'args': ['--kills', '4'], 'suite': ['real']},
  'cases': {
    'args': ['cancel-offloaded-job', 'first-tuple', 'currencies', '--speed', '2'],
    'suite': ['real', 'plain'],
  },
  'rejoin': {'args': ['--faults', '3', '--seed', '3'], 'suite': ['real', 'plain']},
}
  test(
    'recovery/' + name,
    find_program(meson.project_source_root() / 'bench/recovery' / name + '.py'),
    args: [meson.project_build_root(), share['args']],
    env: {'PYTHONDONTWRITEBYTECODE': '1'},
    depends: [spyhop, operator_modules, policy_modules, tuple_plugins],
    suite: share['suite'],
    is_parallel: 'real' not in share['suite'],
    timeout: 300,
  )
endforeach

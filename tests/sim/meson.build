
# The tuple engine.
tuple_plugins = []
foreach name : ['tuple_script', 'tuple_checkers']
  tuple_plugins += shared_module(name, name + '.c', name_prefix: '', dependencies: [public_dep, m_dep])
endforeach
foreach name : ['tuple_changes', 'tuple_exact', 'tuple_queues']
  test(
    name,
    executable(name, name + '.c', dependencies: [trial_dep, experiment_dep, random_dep]),
    env: test_env,
    depends: [spyhop, operator_modules, policy_modules, tuple_plugins],
    protocol: 'tap',
    timeout: 300,
  )
endforeach

# The flow engine
flow_script = shared_module(
  'flow_script',
  'flow_script.c',
  name_prefix: '',
  dependencies: [public_dep, m_dep],
)
foreach name : ['flow_theory', 'flow_actions', 'flow_agreement', 'flow_cases']
  test(
    name,
    executable(name, name + '.c', dependencies: [trial_dep, random_dep, m_dep]),
    env: test_env,
    depends: [spyhop, flow_script, operator_modules, policy_modules],
    protocol: 'tap',
    timeout: 300,
  )
endforeach

# Both engines on platforms that rebalance.
test(
  'sim/platforms',
  executable('platforms', 'platforms.c', dependencies: [trial_dep, m_dep]),
  env: test_env,
  depends: [spyhop, operator_modules, policy_modules],
  protocol: 'tap',
  timeout: 300,
)

# Both engines on generated scenarios.
test('sim/generator', find_program('generator.py'), env: test_env, suite: ['plain', 'long'], timeout: 120)

# A share of the benchmark. Its limits allow for chance in so few scenarios.
test(
  'sim/agreement',
  find_program(meson.project_source_root() / 'bench/flow/agreement.py'),
  args: ['--count', '60', '--max-silent', '0.2', '--max-warned', '0.25'],
  env: {'SPYHOP': spyhop.full_path()},
  depends: [spyhop, operator_modules, policy_modules],
  suite: ['plain', 'long'],
  timeout: 600,
)

# The control plane over them.
test(
  'sim/faults',
  executable('faults', 'faults.c', dependencies: trial_dep),
  env: test_env,
  depends: [spyhop, operator_modules, policy_modules],
  protocol: 'tap',
  timeout: 120,
)
test(
  'sim/gray-faults',
  executable('gray_faults', 'gray_faults.c', dependencies: [trial_dep, m_dep]),
  env: test_env,
  depends: [spyhop, operator_modules, policy_modules],
  protocol: 'tap',
  timeout: 120,
)

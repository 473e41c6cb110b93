live_plugins = []
foreach name, source : {'probe': 'probe_operators.c', 'scripted': 'scripted.c'}
  live_plugins += shared_module(name, source, name_prefix: '', dependencies: [public_dep, m_dep])
endforeach

live_lib = static_library('live', 'live.c', dependencies: trial_dep)

# These start real processes and depend on their pace, so each has the machine to itself.
foreach name, suites : {
  'conformance': ['real', 'threaded'],
  'durable': ['real'],
  'kills': ['real'],
  'rebalance': ['real', 'plain'],
  'cluster': ['real'],
  'site': ['real'],
  'unchanged': ['real'],
}
  test(
    'real-' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      link_with: live_lib,
      dependencies: [trial_dep, runtime_dep],
    ),
    env: test_env,
    depends: [spyhop, live_plugins],
    suite: suites,
    is_parallel: false,
    timeout: 300,
  )
endforeach

# Sped up, a run under the sanitizers could not agree with its simulation.
test_sites = executable(
  'test_sites',
  'test_sites.c',
  link_with: live_lib,
  dependencies: [trial_dep, runtime_dep],
)
foreach name, suites : {'here': ['real'], 'apart': ['real', 'plain']}
  test(
    'real-sites-' + name,
    test_sites,
    args: ['-p', '/sites/' + name],
    env: test_env,
    depends: [spyhop, live_plugins],
    suite: suites,
    is_parallel: false,
    timeout: 300,
  )
endforeach

test_links = executable('test_links', 'test_links.c', dependencies: trial_dep)
foreach world, suites : {'tuple': ['federation'], 'flow': ['federation'], 'real': ['real', 'plain']}
  test(
    'links-' + world,
    test_links,
    args: ['-p', '/' + world],
    env: test_env,
    depends: [spyhop, operator_modules, policy_modules],
    suite: suites,
    is_parallel: world != 'real',
    timeout: 120,
  )
endforeach

test(
  'wire',
  executable('test_wire', 'test_wire.c', dependencies: runtime_dep),
  env: test_env,
  suite: 'threaded',
)

test(
  'federation',
  executable('test_federation', 'test_federation.c', dependencies: runtime_dep),
  env: test_env,
  suite: 'runtime',
)

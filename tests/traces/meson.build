trace_sample_dep = declare_dependency(
  link_with: static_library('trace-sample', 'sample.c', dependencies: [traces_dep, gio_dep]),
  dependencies: [traces_dep, gio_dep, json_dep],
)

foreach name : ['arrivals', 'failures', 'formats', 'prometheus', 'replies', 'steps', 'sums', 'times']
  test(
    'traces-' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: trace_sample_dep),
    env: test_env,
  )
endforeach

test(
  'traces-real',
  executable('test_real', 'test_real.c', dependencies: [trial_dep, traces_dep, json_dep]),
  env: test_env,
  depends: spyhop,
  timeout: 120,
)

timeline_deps = [attached_dep, service_dep, fixture_dep]
timeline_lib = static_library('timeline', 'timeline.c', dependencies: timeline_deps)

foreach name : ['calls', 'counters', 'rescale']
  test(
    'attached/' + name,
    executable(name, name + '.c', link_with: timeline_lib, dependencies: timeline_deps),
    env: test_env,
    protocol: 'tap',
  )
endforeach

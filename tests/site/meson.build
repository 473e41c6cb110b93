desk_deps = [site_dep, fixture_dep]
desk_lib = static_library('desk', 'desk.c', dependencies: desk_deps)

foreach name : ['changes', 'chaos', 'invariants', 'placement']
  test(
    'site/' + name,
    executable(name, name + '.c', link_with: desk_lib, dependencies: desk_deps),
    env: test_env,
    protocol: 'tap',
  )
endforeach

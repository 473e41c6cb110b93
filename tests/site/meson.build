fake_world_deps = [site_dep, fixture_dep]
fake_world_lib = static_library('fake_world', 'fake_world.c', dependencies: fake_world_deps)

foreach name : ['changes', 'chaos', 'invariants', 'placement']
  test(
    'site/' + name,
    executable(name, name + '.c', link_with: fake_world_lib, dependencies: fake_world_deps),
    env: test_env,
    protocol: 'tap',
  )
endforeach

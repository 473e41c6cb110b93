test(
  'world/loop',
  executable('test_loop', 'test_loop.c', dependencies: [world_dep, fixture_dep]),
  env: test_env,
  protocol: 'tap',
)

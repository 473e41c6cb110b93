test('core imports', find_program('imports.sh'), env: test_env, depends: spyhop, suite: 'purity')

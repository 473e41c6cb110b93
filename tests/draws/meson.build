test('draws', executable('test_draws', 'test_draws.c', dependencies: draws_dep))

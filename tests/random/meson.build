test('random', executable('test_random', 'test_random.c', dependencies: random_dep))

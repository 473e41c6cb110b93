test('base', executable('test_base', 'test_base.c', dependencies: base_dep))

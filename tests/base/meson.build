test('base', executable('test_base', 'test_base.c', dependencies: base_dep))
test('base-json', executable('test_json', 'test_json.c', dependencies: [base_dep, json_dep]))

odd_plugins = []
foreach name : ['future', 'nameless', 'old', 'sizeless', 'sound']
  odd_plugins += shared_module(
    name,
    'odd_plugin.c',
    name_prefix: '',
    c_args: '-D' + name.to_upper(),
    dependencies: public_dep,
  )
endforeach

test(
  'plugins',
  executable('test_plugins', 'test_plugins.c', dependencies: [plugins_dep, trial_dep]),
  env: test_env,
  depends: [odd_plugins, operator_modules],
  protocol: 'tap',
)
test(
  'rules',
  executable(
    'test_rules',
    'test_rules.c',
    c_args: '-DRULES_SCHEMA="@0@"'.format(rules_schema.full_path()),
    dependencies: [trial_dep, xml_dep],
  ),
  env: test_env,
  depends: [spyhop, rules_schema, operator_modules, policy_modules],
  protocol: 'tap',
  timeout: 120,
)

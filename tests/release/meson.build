test(
  'release/install',
  find_program('install.sh'),
  env: test_env,
  depends: [spyhop, operator_modules, policy_modules, manuals],
  suite: 'plain',
  timeout: 120,
)

test(
  'release/pins',
  find_program('pins.sh'),
  env: test_env,
  depends: [spyhop, operator_modules, policy_modules],
  timeout: 120,
)

foreach name : ['arrows', 'names']
  test('release/' + name, find_program(name + '.py'), env: test_env, suite: 'plain')
endforeach

# Some pages run for real, at a pace that wants the machine to itself.
test(
  'release/docs',
  find_program('docs.py'),
  env: test_env,
  depends: [spyhop, operator_modules, policy_modules],
  suite: ['plain', 'real'],
  is_parallel: false,
  timeout: 900,
)

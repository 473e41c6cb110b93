report_tests = {
  'commands': ['cli'],
  'watch': ['real'],
  'pages': ['browser', 'plain', 'real'],
}
foreach name, suites : report_tests
  test(
    'report/' + name,
    find_program(name + '.py'),
    env: test_env,
    depends: [spyhop, operator_modules, policy_modules],
    suite: suites,
    timeout: 300,
  )
endforeach

report_tests = {
  'commands': ['cli'],
  'watch': ['real'],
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

foreach browser : ['chromium', 'firefox']
  test(
    'report/' + browser,
    find_program('in_browser.py'),
    args: ['--' + browser],
    env: test_env,
    depends: [spyhop, operator_modules, policy_modules],
    suite: ['browser', 'plain', 'real'],
    timeout: 900,
  )
endforeach

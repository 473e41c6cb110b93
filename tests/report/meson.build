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

in_browser = find_program('in_browser.py')
browser_settings = {
  'env': test_env,
  'depends': [spyhop, operator_modules, policy_modules],
  'timeout': 900,
}
test(
  'report/chromium',
  in_browser,
  args: '--chromium',
  suite: ['browser', 'plain', 'real'],
  kwargs: browser_settings,
)
# The same again is too slow for every change.
benchmark('report/firefox', in_browser, args: '--firefox', kwargs: browser_settings)


benchmark(
  'tandem',
  find_program('tandem/run.py'),
  args: spyhop,
  depends: [operator_modules, policy_modules],
  timeout: 1800,
)

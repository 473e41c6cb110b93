benchmark(
  'steering/month',
  executable('month', 'month.c', dependencies: [experiment_dep]),
  args: [worker, '30', '4', '2m'],
  env: test_env,
  depends: [operator_modules, policy_modules],
  timeout: 3600,
)


benchmark(
  'tandem',
  find_program('tandem/run.py'),
  args: spyhop,
  depends: [operator_modules, policy_modules],
  timeout: 1800,
)

foreach name : ['speed', 'memory']
  benchmark(
    'trace-' + name,
    find_program('trace-reading' / name + '.py'),
    args: spyhop,
    depends: [operator_modules, policy_modules],
    timeout: 600,
  )
endforeach

subdir('fidelity')
subdir('throughput')

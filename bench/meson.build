
benchmark(
  'tandem',
  find_program('tandem/run.py'),
  args: spyhop,
  depends: [operator_modules, policy_modules],
  timeout: 1800,
)

benchmark(
  'instructions',
  find_program('instructions.py'),
  args: [spyhop, '--targets'],
  depends: [operator_modules, policy_modules],
  timeout: 600,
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

foreach script : ['discovery/messages', 'python/epochs', 'sweep/cores']
  benchmark(
    script,
    find_program(script + '.py'),
    args: spyhop,
    depends: [operator_modules, policy_modules],
    timeout: 600,
  )
endforeach

benchmark(
  'sweep/ranking',
  find_program('sweep/ranking'),
  args: spyhop,
  depends: [operator_modules, policy_modules],
  timeout: 1200,
)

foreach script : ['flow/speed', 'flow/months', 'flow/cluster', 'flow/growth', 'flow/agreement']
  benchmark(
    script,
    find_program(script + '.py'),
    env: {'SPYHOP': spyhop.full_path()},
    depends: [spyhop, operator_modules, policy_modules],
    timeout: 3600,
  )
endforeach

flow_trial = executable('flow-trial', 'flow/trial.c', dependencies: experiment_dep)
benchmark(
  'flow/polls',
  find_program('flow/polls.py'),
  env: {'SPYHOP': spyhop.full_path()},
  depends: [spyhop, flow_trial, operator_modules, policy_modules],
  timeout: 1200,
)

foreach script : ['kubernetes/cost', 'kubernetes/twin']
  benchmark(
    script,
    find_program(script + '.py'),
    args: spyhop,
    depends: [operator_modules, policy_modules],
    timeout: 1800,
  )
endforeach
benchmark('fuzz', find_program('fuzz'), timeout: 7200)

subdir('fidelity')
subdir('recovery')
subdir('planner')
subdir('flink')
subdir('steering')
subdir('throughput')
subdir('tune')

benchmark(
  'planted-bugs',
  find_program('hunt/planted.py'),
  args: spyhop,
  depends: [operator_modules, policy_modules],
  timeout: 3600,
)
benchmark(
  'hunt-shipped',
  find_program('hunt/shipped.py'),
  args: spyhop,
  depends: [operator_modules, policy_modules],
  timeout: 3600,
)

foreach script : ['sites/schedules', 'sites/without.py']
  benchmark(
    script,
    find_program(script),
    args: meson.project_build_root(),
    depends: [spyhop, site_schedules, operator_modules, policy_modules],
    timeout: 3600,
  )
endforeach

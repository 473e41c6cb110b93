replay_hpa = executable('replay_hpa', 'replay_hpa.c', dependencies: scripted_dep)
test(
  'kubernetes/recorded-hpa',
  replay_hpa,
  args: [files('hpa-recordings.json'), '137'],
  env: test_env,
  depends: policy_modules,
)

real_hpa = find_program('real_hpa.py')
test(
  'kubernetes/real-hpa',
  real_hpa,
  args: [replay_hpa, '100'],
  env: test_env,
  depends: policy_modules,
  suite: ['real', 'plain'],
  is_parallel: false,
  timeout: 900,
)
benchmark(
  'real-hpa',
  real_hpa,
  args: [replay_hpa, '2000'],
  env: test_env,
  depends: policy_modules,
  timeout: 3000,
)

# The suite `plain` is left out under the sanitizers.
foreach name, suites : {
  'fake_server': ['kubernetes', 'real'],
  'history': ['kubernetes', 'real'],
  'tune': ['kubernetes', 'real', 'plain'],
  'steering': ['kubernetes', 'real', 'plain'],
}
  test(
    'kubernetes/' + name,
    find_program('python3'),
    args: [files(name + '.py'), spyhop.full_path()],
    env: test_env,
    depends: [spyhop, policy_modules],
    suite: suites,
    is_parallel: name != 'steering',
    timeout: 900,
  )
endforeach

foreach name, target : {'kills': spyhop.full_path(), 'image': meson.project_build_root()}
  benchmark(
    'kubernetes/' + name,
    find_program('python3'),
    args: [files(name + '.py'), target],
    depends: [spyhop, policy_modules],
    timeout: 3600,
  )
endforeach

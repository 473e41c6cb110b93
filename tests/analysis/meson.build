recording_lib = static_library('recording', 'recording.c', dependencies: [analysis_dep, trial_dep])

foreach name : ['calibrate', 'compare', 'sites', 'store']
  test(
    name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      link_with: recording_lib,
      dependencies: [analysis_dep, trial_dep],
    ),
    env: test_env,
    depends: spyhop,
    suite: 'analysis',
    timeout: 120,
  )
endforeach

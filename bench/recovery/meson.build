foreach name : ['schedules', 'sites', 'kills', 'young', 'overhead', 'resume', 'rejoin', 'cases', 'copies']
  benchmark(
    'recovery/' + name,
    find_program(name + '.py'),
    args: meson.project_build_root(),
    depends: [spyhop, operator_modules, policy_modules],
    timeout: 3600,
  )
endforeach

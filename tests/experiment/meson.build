foreach name, library : {'launch': report_dep, 'twin': twin_dep}
  test(
    'experiment/' + name,
    executable(name, name + '.c', dependencies: [library, fixture_dep, trial_dep]),
    env: test_env,
    depends: [spyhop, operator_modules, policy_modules],
    protocol: 'tap',
  )
endforeach

foreach name : ['month', 'hindsight', 'bound']
  peer = name == 'bound' ? [] : executable('tune-' + name, name + '.c', dependencies: tune_dep)
  benchmark(
    'tune/' + name,
    find_program(name + '.py'),
    args: [spyhop, peer],
    depends: [operator_modules, policy_modules],
    timeout: 7200,
  )
endforeach

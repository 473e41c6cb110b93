foreach name : ['twin', 'versions', 'watch']
  benchmark(
    'flink-' + name,
    find_program(name + '.py'),
    args: spyhop,
    depends: [operator_modules, policy_modules],
    timeout: 3600,
  )
endforeach

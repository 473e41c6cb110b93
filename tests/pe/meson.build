foreach name : ['layout', 'stats']
  test(
    'pe-' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [pe_dep, random_dep]),
    protocol: 'tap',
  )
endforeach

# Each is built as a user would build it: from one file, against the public header alone.
policy_names = [
  'composites',
  'composition',
  'dependencies',
  'dhalion',
  'ds2',
  'failover',
  'flink-autoscaler',
  'forecast',
  'hpa',
  'keda',
  'schedule',
  'sentiment',
  'shed',
  'static',
  'switch',
]

policy_modules = []
foreach name : policy_names
  policy_modules += shared_module(
    name,
    name + '.c',
    name_prefix: '',
    c_args: source_args,
    gnu_symbol_visibility: 'hidden',
    dependencies: [public_dep, m_dep],
    install: true,
    install_dir: get_option('libdir') / 'spyhop' / 'policies',
  )
endforeach

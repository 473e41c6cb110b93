# Shipped operators, written as a user would: against the public header and libc alone.
operator_libraries = {
  'standard': files(
    'aggregate.c',
    'filter.c',
    'panes.c',
    'readers.c',
    'relay.c',
    'rows.c',
    'shed.c',
    'split.c',
    'standard.c',
    'stores.c',
    'stats.c',
    'translate.c',
    'work.c',
    'writers.c',
  ),
  'sentiment': files(
    'sentiment/classifier.c',
    'sentiment/matcher.c',
    'sentiment/miner.c',
    'sentiment/posts.c',
    'sentiment/sentiment.c',
    'sentiment/words.c',
  ),
  'market': files('market/market.c', 'market/trades.c', 'market/trend.c', 'market/viewer.c', 'stats.c'),
  'profiles': files('profiles/profiles.c'),
}

operator_modules = []
foreach name, sources : operator_libraries
  operator_modules += shared_module(
    name,
    sources,
    name_prefix: '',
    c_args: source_args,
    gnu_symbol_visibility: 'hidden',
    dependencies: [public_dep, m_dep],
    install: true,
    install_dir: get_option('libdir') / 'spyhop' / 'operators',
  )
endforeach

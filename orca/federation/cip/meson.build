agreements_lib = static_library(
  'agreements',
  'agreements.c',
  'decide.c',
  'field_rules.c',
  'holdings.c',
  'idle_names.c',
  'labels.c',
  'mappings.c',
  'match.c',
  'parties.c',
  'review.c',
  'terms.c',
  c_args: source_args,
  dependencies: [model_dep, m_dep],
)
agreements_dep = declare_dependency(link_with: agreements_lib, dependencies: [model_dep, m_dep])

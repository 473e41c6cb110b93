subdir('cip')
subdir('planner')
subdir('reserve')

federation_deps = [planner_dep, reserve_dep, site_dep]
federation_lib = static_library(
  'federation',
  'accounts.c',
  'admission.c',
  'assembly.c',
  'branch.c',
  'center.c',
  'copies.c',
  'directory.c',
  'federation.c',
  'fragments.c',
  'guests.c',
  'inventory.c',
  'keepers.c',
  'keeping.c',
  'letter.c',
  'lodging.c',
  'offers.c',
  'orders.c',
  'outbox.c',
  'post.c',
  'proposal.c',
  'pursuits.c',
  'roster.c',
  'search.c',
  'stages.c',
  'terms.c',
  'tolls.c',
  'turns.c',
  'vault.c',
  'wards.c',
  'wish.c',
  c_args: source_args,
  dependencies: federation_deps,
)
federation_dep = declare_dependency(link_with: federation_lib, dependencies: federation_deps)

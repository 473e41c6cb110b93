# Tests find the program, its plugins and their fixtures through G_TEST_BUILDDIR and G_TEST_SRCDIR.
test_env = environment(
  {
    'G_TEST_SRCDIR': meson.project_source_root(),
    'G_TEST_BUILDDIR': meson.project_build_root(),
    'XDG_STATE_HOME': meson.project_build_root() / 'state',
    'SPYHOP_CHECK_INVARIANTS': '1',
  },
)

subdir('support')
subdir('base')
subdir('random')
subdir('traces')
subdir('model')
subdir('pe')
subdir('site')
subdir('service')
subdir('attached')
subdir('agreements')
subdir('operators')
subdir('policies')
subdir('plugins')
subdir('world')
subdir('io')
subdir('scenarios')
subdir('analysis')
subdir('sim')
subdir('runtime')
subdir('federation')
subdir('recovery')
subdir('orchestrator')
subdir('cli')
subdir('purity')
subdir('authoring')
subdir('python')
subdir('experiment')
subdir('sweep')
subdir('tune')
subdir('hunt')
subdir('report')
subdir('fuzz')
subdir('release')
subdir('flink')
subdir('kubernetes')

cli_sources = files(
  'command.c',
  'commands.c',
  'main.c',
  'manual.c',
  'table.c',
)

worker_sources = files('command.c', 'worker.c')

# What the commands that run a scenario share
cli_sources += files(
  'expect.c',
  'launch.c',
  'prepare.c',
  'progress.c',
  'provenance.c',
  'summary.c',
)

# Simulating
cli_sources += files('env.c', 'rerun.c', 'sim.c')
cli_sources += files(
  'csv.c',
  'new.c',
  'sweep.c',
  'sweep/grid.c',
  'sweep/local.c',
  'sweep/plan.c',
  'sweep/runs.c',
  'sweep/search.c',
  'sweep/show.c',
  'sweep/slurm.c',
)
cli_sources += gnome.compile_resources(
  'templates',
  'templates/templates.gresource.xml',
  source_dir: 'templates',
  c_name: 'templates',
)
cli_sources += files(
  'hunt.c',
  'hunt/aim.c',
  'hunt/arsenal.c',
  'hunt/finding.c',
  'hunt/pack.c',
  'hunt/search.c',
  'hunt/show.c',
  'hunt/shrink.c',
  'hunt/trial.c',
)

# Looking at inputs
cli_sources += files('capacity.c', 'check.c', 'drawing.c', 'graph.c')
cli_sources += files('trace.c', 'trace_view.c')
cli_sources += files('cip.c', 'policies.c')

# Running for real
cli_sources += files('agent.c', 'ctl.c', 'merge.c', 'resume.c', 'run.c', 'site.c')

# Flink
cli_sources += files('flink_keys.c', 'on_flink.c', 'twin.c')
cli_sources += files('twin/exports.c', 'twin/fit.c', 'twin/load.c', 'twin/watched.c')

# Looking at results
cli_sources += files('calibrate.c', 'playback.c', 'replay.c')
cli_sources += files('compare.c', 'contrast.c', 'contrast_json.c', 'tolerance.c')
cli_sources += files('export.c', 'junit.c', 'output.c', 'report.c', 'rows.c', 'runs.c')
subdir('report')
cli_sources += report_sources

cli_deps = [base_dep, json_dep, dependency('libgvc', include_type: 'system')]
cli_deps += report_deps
cli_deps += [analysis_dep, io_dep, runtime_dep, scenario_dep, sim_dep, traces_dep]
cli_deps += [federation_dep, flink_dep]

cli_sources = files(
  'command.c',
  'main.c',
  'table.c',
)

# Simulating

# Looking at inputs

# Running for real

# Looking at results

cli_deps = [base_dep, json_dep]
foreach part : ['traces', 'model', 'hosting', 'scenarios', 'analysis', 'sim', 'runtime']
  cli_deps += get_variable(part + '_dep', [])
endforeach

benchmark('planner', executable('planner', 'planner.c', dependencies: accord_dep), timeout: 600)

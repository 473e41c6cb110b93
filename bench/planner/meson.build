benchmark('planner', executable('planner', 'planner.c', dependencies: cip_model_dep), timeout: 600)

scenario_dep = declare_dependency(dependencies: [model_dep, traces_dep])

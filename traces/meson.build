traces_dep = declare_dependency(dependencies: [draws_dep])

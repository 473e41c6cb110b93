subdir('loader')

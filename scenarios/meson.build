subdir('manifest')
subdir('loader')

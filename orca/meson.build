subdir('model')
subdir('pe')
subdir('site')
subdir('service')

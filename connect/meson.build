subdir('flink')

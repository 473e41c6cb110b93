kind: FlinkDeployment
spec:
  flinkConfiguration:
    job.autoscaler.metrics.window: 3 minutes
    job.autoscaler.excluded.periods: [a, b]
    job:
      autoscaler:
        utilization: {target: 0.6}
        scale-up.grace-period: PT1H30M

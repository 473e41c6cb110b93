apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: old}
spec:
  scaleTargetRef: {kind: Deployment, name: events}
  maxReplicas: 24
  targetCPUUtilizationPercentage: 30
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: new}
spec:
  scaleTargetRef: {kind: Deployment, name: events}
  maxReplicas: 24
  metrics:
  - type: Resource
    resource: {name: memory, target: {type: Utilization, averageUtilization: 70}}
  - type: Resource
    resource: {name: cpu, target: {type: AverageValue, averageValue: 250m}}
  - type: External
    external:
      metric: {name: kafka_consumergroup_lag, selector: {matchLabels: {topic: events}}}
      target: {type: AverageValue, averageValue: 10k}
  behavior:
    scaleUp: &slowly
      policies: [{type: Pods, value: 3, periodSeconds: 60}]
    scaleDown:
      <<: *slowly
      stabilizationWindowSeconds: 900
